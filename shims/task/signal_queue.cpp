#include "shims/task/signal_queue.h"

#include <sys/resource.h>

#include "core/resources/pool.h"

namespace weft {
namespace {

constinit Pool<SignalQueue::Node> nodes;
constinit uint64_t real_time_queued = 0;

bool over_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys::call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, &limit);
  return real_time_queued >= limit.rlim_cur;
}

}  // namespace

bool SignalQueue::push(const SignalInfo& info) {
  ranks::assert_held(Rank::signals);
  const bool real_time = info.signal >= kFirstRealTimeSignal;
  if (!real_time && (set() & bit_of(info.signal)) != 0) return true;
  if (real_time && info.code < 0 && info.code != SI_TIMER && over_limit()) return false;
  if (Node* node = nodes.take()) {
    node->info = info;
    nodes_.push_back(*node);
    real_time_queued += real_time ? 1 : 0;
  } else if (real_time) {
    return false;
  }
  set_.fetch_or(bit_of(info.signal));  // with no node, it is pending without its details
  return true;
}

bool SignalQueue::pop(SignalSet wanted, SignalInfo& info) {
  ranks::assert_held(Rank::signals);
  wanted &= set();
  if (wanted == 0) return false;
  info = {.signal = first_due(wanted)};
  const auto first_from = [&](Node* node) {
    while (node != nullptr && node->info.signal != info.signal) node = nodes_.after(*node);
    return node;
  };
  Node* node = first_from(nodes_.front());
  if (node == nullptr || first_from(nodes_.after(*node)) == nullptr) {
    set_.fetch_and(~bit_of(info.signal));
  }
  if (node != nullptr) {
    info = node->info;
    nodes_.remove(*node);
    nodes.recycle(*node);
    real_time_queued -= info.signal >= kFirstRealTimeSignal ? 1 : 0;
  }
  return true;
}

void SignalQueue::drop(SignalSet unwanted) {
  for (SignalInfo info; pop(unwanted, info);) {
  }
}

void CaughtSignals::put(const SignalInfo& info) {
  const SignalSet bit = bit_of(info.signal);
  if ((claimed_.fetch_or(bit) & bit) != 0) return;
  slots_[info.signal - 1] = info;
  filled_.fetch_or(bit);
}

bool CaughtSignals::take(SignalInfo& info) {
  ranks::assert_held(Rank::signals);
  const SignalSet filled = filled_.load();
  if (filled == 0) return false;
  info = slots_[lowest_in(filled) - 1];
  filled_.fetch_and(~bit_of(info.signal));
  claimed_.fetch_and(~bit_of(info.signal));
  return true;
}

}  // namespace weft
