// All waiters are in one list under one lock: only contended PI locks come here, and both a
// deadlock check and an owner's death have to look across futexes.
//
// No waiter outlasts its owner's exit unseen:
//   waiter:  count itself in `interested`    then ask whether the owner has released its locks
//   owner:   note that it releases its locks  then read `interested`
#include "shims/futex/priority_inheritance.h"

#include "core/sched/wake.h"
#include "shims/task/threads.h"
#include "shims/wait/wait_table.h"

namespace weft::futex::pi {
namespace {

struct PiWaiter : Link<PiWaiter> {
  Fiber* fiber = nullptr;
  uint32_t* word = nullptr;
  uint32_t tid = 0;
  const uint32_t* source = nullptr;  // not null until it is requeued to `word`
  std::atomic<bool> owns{false};     // the waker's last access
};

struct State {
  SpinLock<Rank::pi_futexes> lock;
  List<PiWaiter> waiters;
  std::atomic<uint32_t> interested{0};  // fibers that wait or are about to
};
constinit State state;

// Holds the lock for a scope, and then runs the fibers that were given a futex.
class Guard {
 public:
  Guard() { state.lock.lock(); }
  ~Guard() {
    state.lock.unlock();
    if (!woken_.empty()) make_runnable(woken_);
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  void grant(PiWaiter& waiter) {
    Fiber& fiber = *waiter.fiber;
    state.waiters.remove(waiter);
    waiter.owns.store(true, release);
    notify(fiber, woken_);
  }

 private:
  List<Fiber> woken_;
};

class Interest {
 public:
  Interest() { state.interested.fetch_add(1); }
  ~Interest() { state.interested.fetch_sub(1); }
  Interest(const Interest&) = delete;
  Interest& operator=(const Interest&) = delete;
};

template <class Predicate>
PiWaiter* find_waiter(Predicate wanted) {
  state.lock.assert_held();
  PiWaiter* waiter = state.waiters.front();
  while (waiter != nullptr && !wanted(*waiter)) waiter = state.waiters.after(*waiter);
  return waiter;
}

PiWaiter* first_waiter_on(const uint32_t* word) {
  return find_waiter(
      [word](const PiWaiter& it) { return it.word == word && it.source == nullptr; });
}

// Null if the word is free or unreadable.
const Fiber* owner_of(const uint32_t* word) {
  uint32_t value = 0;
  return read_user(value, word) ? find_thread(value & FUTEX_TID_MASK) : nullptr;
}

// True if `owner` waits, perhaps through others, for a futex that `fiber` owns.
bool depends_on(const Fiber* owner, const Fiber* fiber) {
  constexpr int kLongestChain = 1024;  // Linux's max_lock_depth
  for (int length = 0; length < kLongestChain && owner != fiber; ++length) {
    const PiWaiter* waiter = find_waiter(
        [owner](const PiWaiter& it) { return it.source == nullptr && it.fiber == owner; });
    if (waiter == nullptr) return false;
    owner = owner_of(waiter->word);
  }
  return true;
}

// Takes the futex for `id` and returns 0, or marks it as contended and returns -EAGAIN.
long take_or_mark(uint32_t* word, uint32_t id, uint32_t extra_bits = 0) {
  uint32_t value = 0;
  for (;;) {
    const uint32_t guess = value;
    const uint32_t owner = guess & FUTEX_TID_MASK;
    if (owner == id) return -EDEADLK;
    const uint32_t desired =
        owner == 0 ? (guess & FUTEX_OWNER_DIED) | id | extra_bits : guess | FUTEX_WAITERS;
    if (!compare_exchange_user(word, value, desired)) return -EFAULT;
    if (value != guess) continue;
    if (owner == 0) return 0;
    Fiber* holder = find_thread(owner);
    const bool alive = holder != nullptr && !task_of(*holder).locks.are_released();
    return alive ? -EAGAIN : -ESRCH;
  }
}

// Passes the futex to its first waiter, or frees it. While the word names an owner, only that
// owner and the holder of the lock may write it.
long hand_over(Guard& guard, uint32_t* word, uint32_t extra_bits) {
  PiWaiter* heir = first_waiter_on(word);
  const uint32_t value = heir == nullptr ? 0 : heir->tid | FUTEX_WAITERS;
  if (!write_user(word, value | extra_bits)) return -EFAULT;
  if (heir != nullptr) guard.grant(*heir);
  return 0;
}

// The waiter is out of the list afterwards.
Wake await(PiWaiter& waiter, Deadline deadline) {
  const auto owns = [&waiter] { return waiter.owns.load(acquire); };
  const Wake wake = wait_until(owns, WaitReason::pi_futex, waiter.word, deadline);
  if (wake == Wake::ready) return wake;
  const Guard guard;
  if (owns()) return Wake::ready;
  state.waiters.remove(waiter);
  return wake;
}

long result_of(Wake wake, long if_interrupted) {
  if (wake == Wake::ready) return 0;
  return wake == Wake::timed_out ? -ETIMEDOUT : if_interrupted;
}

}  // namespace

long lock(uint32_t* word, uint32_t tid, Deadline deadline) {
  const Interest interest;
  PiWaiter waiter{{}, &this_fiber(), word, tid};
  {
    const Guard guard;
    if (const long result = take_or_mark(word, tid); result != -EAGAIN) return result;
    if (depends_on(owner_of(word), waiter.fiber)) return -EDEADLK;
    state.waiters.push_back(waiter);
  }
  return result_of(await(waiter, deadline), kRestartAlways);
}

long try_lock(uint32_t* word, uint32_t tid) {
  const Guard guard;
  return take_or_mark(word, tid);
}

long unlock(uint32_t* word) {
  Guard guard;
  uint32_t value = 0;
  if (!read_user(value, word)) return -EFAULT;
  if (find_thread(value & FUTEX_TID_MASK) != &this_fiber()) return -EPERM;
  return hand_over(guard, word, 0);
}

long wait_for_requeue(const uint32_t* source, uint32_t expected, uint32_t* word, uint32_t tid,
                      Deadline deadline) {
  const Interest interest;
  PiWaiter waiter{{}, &this_fiber()};
  waiter.word = word;
  waiter.tid = tid;
  waiter.source = source;
  {
    const Guard guard;
    if (const long error = wait_table::compare(source, expected)) return error;
    state.waiters.push_back(waiter);
  }
  const Wake wake = await(waiter, deadline);
  return result_of(wake, waiter.source != nullptr ? kRestartAlways : -EAGAIN);
}

long requeue(const uint32_t* source, uint32_t expected, uint32_t* word, int limit) {
  Guard guard;
  if (const long error = wait_table::compare(source, expected)) return error;
  long count = 0;
  for (; count <= limit; ++count) {
    PiWaiter* waiter = find_waiter([source](const PiWaiter& it) { return it.source == source; });
    if (waiter == nullptr) break;
    if (waiter->word != word) return -EINVAL;
    const long result = take_or_mark(word, waiter->tid, limit > 0 ? FUTEX_WAITERS : 0);
    if (result == 0) {
      guard.grant(*waiter);
    } else if (result == -EAGAIN) {
      waiter->source = nullptr;
      state.waiters.remove(*waiter);
      state.waiters.push_back(*waiter);
    } else {
      return result;
    }
  }
  return count;
}

void abandon(uint32_t* word) {
  Guard guard;
  hand_over(guard, word, FUTEX_OWNER_DIED);
}

void release_all(Fiber& fiber) {
  task_of(fiber).locks.note_released();
  if (state.interested.load() == 0) return;
  Guard guard;
  const auto is_orphan = [&fiber](const PiWaiter& it) {
    return it.source == nullptr && owner_of(it.word) == &fiber;
  };
  while (const PiWaiter* waiter = find_waiter(is_orphan)) {
    if (hand_over(guard, waiter->word, FUTEX_OWNER_DIED) != 0) break;
  }
}

}  // namespace weft::futex::pi
