#include "tests/core/explorer.h"

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstdlib>
#include <memory>

namespace weft::test {
namespace {

using boost::context::detail::fcontext_t;
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

fcontext_t explorer_context = nullptr;  // null unless a thread is running

struct Thread {
  const std::function<void()>* body;  // null once it has ended
  fcontext_t context;
  std::array<std::byte, 64 << 10> stack;
};
std::array<Thread, 4> records;

void thread_main(transfer_t transfer) {
  explorer_context = transfer.fctx;
  Thread& thread = *static_cast<Thread*>(transfer.data);
  (*thread.body)();
  thread.body = nullptr;
  interleave();
  std::abort();  // to return would exit with 0, which Criterion takes for a pass
}

// Runs the thread up to its next atomic operation.
void step(Thread& thread) {
  thread.context = jump_fcontext(thread.context, &thread).fctx;
  explorer_context = nullptr;
}

}  // namespace

void interleave() {
  if (explorer_context != nullptr) explorer_context = jump_fcontext(explorer_context, nullptr).fctx;
}

void Explorer::run(const std::vector<std::function<void()>>& threads) {
  std::vector<Thread*> live;
  for (const auto& body : threads) {
    Thread& thread = records.at(live.size());
    thread.body = &body;
    thread.context =
        make_fcontext(std::to_address(thread.stack.end()), thread.stack.size(), thread_main);
    step(thread);
    if (thread.body != nullptr) live.push_back(&thread);
  }
  position_ = 0;
  int preemptions = 0;
  // The thread that ran last is at the front. To choose another is free only once it has ended.
  for (bool ended = true; !live.empty();) {
    const size_t chosen = ended || preemptions < most_preemptions_ ? choose(live.size()) : 0;
    if (chosen != 0 && !ended) ++preemptions;
    std::swap(live[0], live[chosen]);
    step(*live[0]);
    ended = live[0]->body == nullptr;
    if (ended) live.erase(live.begin());
  }
}

size_t Explorer::choose(size_t options) {
  if (position_ == schedule_.size()) schedule_.push_back({0, options});
  return schedule_[position_++].taken;
}

bool Explorer::next_schedule() {
  while (!schedule_.empty() && ++schedule_.back().taken == schedule_.back().options) {
    schedule_.pop_back();
  }
  return !schedule_.empty();
}

}  // namespace weft::test
