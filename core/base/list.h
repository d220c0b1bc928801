// An intrusive queue whose all-zero state is empty. Boost.Intrusive's lists point at their own
// header, so they cannot live in tables that are mapped lazily and handed back by madvise.
#pragma once

#include <utility>

namespace weft {

// Base class of whatever is in a List, which is circular. A node is in one list at most.
template <class T>
struct Link {
  T* next = nullptr;
  T* previous = nullptr;

  [[nodiscard]] bool linked() const { return next != nullptr; }
};

template <class T>
class List {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] T* front() const { return first_; }
  // Null after the last node.
  [[nodiscard]] T* after(const T& node) const { return node.next == first_ ? nullptr : node.next; }
  [[nodiscard]] bool has_one() const { return first_ != nullptr && first_->next == first_; }

  // Visits every node.
  [[nodiscard]] unsigned count() const {
    unsigned count = 0;
    for (const T* node = first_; node != nullptr; node = after(*node)) ++count;
    return count;
  }

  void push_back(T& node) {
    if (first_ == nullptr) {
      first_ = node.next = node.previous = &node;
      return;
    }
    node.next = first_;
    node.previous = first_->previous;
    first_->previous->next = &node;
    first_->previous = &node;
  }

  // Empties the other.
  void append(List& other) {
    T* first = std::exchange(other.first_, nullptr);
    if (first_ == nullptr) {
      first_ = first;
    } else if (first != nullptr) {
      first->previous->next = first_;
      first_->previous->next = first;
      std::swap(first->previous, first_->previous);
    }
  }

  void push_front(T& node) {
    push_back(node);
    first_ = &node;
  }

  void remove(T& node) {
    if (first_ == &node) first_ = after(node);
    node.previous->next = node.next;
    node.next->previous = node.previous;
    node.next = nullptr;
  }

  T* pop_front() {
    T* node = first_;
    if (node != nullptr) remove(*node);
    return node;
  }

 private:
  T* first_ = nullptr;
};

}  // namespace weft
