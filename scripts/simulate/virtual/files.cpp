#include "scripts/simulate/virtual/files.h"

#include <cerrno>
#include <deque>
#include <list>
#include <vector>

#include "scripts/simulate/virtual/threads.h"

namespace weft::simulation::files {
namespace {

struct File {
  bool is_readable = false;
  uint64_t setting = 0;  // of a timer; it voids earlier ones
  std::vector<Thread*> pollers;

  File* set = nullptr;  // the epoll set that it is in
  epoll_data_t data{};
  bool is_listed = false;  // in that set's `ready`

  // Of an epoll set.
  std::list<File*> ready;
  std::vector<Thread*> waiters;  // the last to come is woken first
  Nanos locked_until = 0;
};

std::deque<File> table(1024);  // from where weft keeps its own descriptors

void wake_pollers(File& file) {
  for (Thread* poller : std::exchange(file.pollers, {})) threads::wake(*poller);
}

void tell_set(File& file) {
  File* set = file.set;
  if (set == nullptr) return;
  if (!std::exchange(file.is_listed, true)) set->ready.push_back(&file);
  if (!set->waiters.empty()) {
    threads::wake(*set->waiters.back());
    set->waiters.pop_back();
  }
  wake_pollers(*set);
}

void make_readable(File& file) {
  file.is_readable = true;
  wake_pollers(file);
  tell_set(file);
}

// One caller at a time holds the set's mutex, which takes three lines along.
long collect(File& set, std::span<epoll_event> events) {
  size_t count = 0;
  for (; count < events.size() && !set.ready.empty(); set.ready.pop_front()) {
    File& file = *set.ready.front();
    file.is_listed = false;
    if (file.is_readable && file.set == &set) events[count++] = {EPOLLIN, file.data};
  }
  current->clock = set.locked_until =
      std::max(current->clock, set.locked_until) + 3 * costs.line + count * costs.epoll_event;
  threads::catch_up();
  return count;
}

}  // namespace

int open() {
  table.emplace_back();
  return table.size() - 1;
}

long read(int fd) { return std::exchange(table[fd].is_readable, false) ? 8 : -EAGAIN; }

void write(int fd) { make_readable(table[fd]); }

void expire_at(int fd, Nanos time) {
  File& timer = table[fd];
  timer.is_readable = false;
  ++timer.setting;
  const auto expire = [](void* subject, uint64_t setting) {
    auto& file = *static_cast<File*>(subject);
    if (file.setting == setting) make_readable(file);
  };
  if (time != kNever) threads::at(std::max(time, current->clock), expire, &timer, timer.setting);
}

void epoll_add(int set, int fd, epoll_data_t data) {
  File& file = table[fd];
  file.set = &table[set];
  file.data = data;
  if (file.is_readable) tell_set(file);
}

void epoll_remove(int fd) { table[fd].set = nullptr; }

long epoll_wait(int set, std::span<epoll_event> events, bool blocks) {
  File& file = table[set];
  current->clock += costs.line;  // for the count of the file's users
  for (;;) {
    const long count = file.ready.empty() ? 0 : collect(file, events);
    if (count != 0 || !blocks) return count;
    if (!file.ready.empty()) continue;
    file.waiters.push_back(current);
    threads::block();
  }
}

long poll(std::span<pollfd> entries, Nanos deadline) {
  const auto for_each_file = [&](auto visit) {
    for (pollfd& entry : entries) {
      if (entry.fd >= 0) visit(table[entry.fd], entry);
    }
  };
  for (bool is_late = false;;) {
    long count = 0;
    for_each_file([&](const File& file, pollfd& entry) {
      entry.revents = file.is_readable || !file.ready.empty() ? POLLIN : 0;
      count += entry.revents != 0 ? 1 : 0;
    });
    if (count == 0 && !is_late) {
      for_each_file([](File& file, pollfd&) { file.pollers.push_back(current); });
      is_late = !threads::block(deadline);
      for_each_file([](File& file, pollfd&) { std::erase(file.pollers, current); });
      continue;
    }
    for_each_file([](File&, pollfd&) { current->clock += costs.line; });
    return count;
  }
}

}  // namespace weft::simulation::files
