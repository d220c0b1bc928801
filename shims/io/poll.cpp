// poll, select and the program's own epoll. Every answer is the kernel's, from the same call with
// a zero timeout; weft only decides when to ask again. A signal mask is the fiber's affair, so the
// kernel never gets one.
#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>

#include <algorithm>
#include <bit>
#include <new>
#include <ranges>
#include <utility>

#include "shims/io/files.h"
#include "shims/io/poll_timeout.h"
#include "shims/io/readiness.h"

namespace weft {
namespace {

using files::FileUse;
using files::kEventsFor;
using files::kInput;
using files::kOutput;

// The signal mask of ppoll and its kin. It is applied only once nothing is ready, as a call that
// finds a ready file must leave pending the signals that its mask would let in.
struct Mask {
  const SignalSet* set = nullptr;
  size_t size = 0;

  // Returns 0 or minus an errno.
  [[nodiscard]] long validate() const {
    SignalSet copy = 0;
    return set != nullptr ? read_signal_set(copy, set, size) : 0;
  }

  // A call that blocks in the kernel would have to apply the mask too early.
  [[nodiscard]] bool lets_kernel_wait() const { return set == nullptr && files::prefers_kernel(); }

  void apply() {
    if (set != nullptr) signals::mask_during_call(std::exchange(set, nullptr), size);
  }
};

// A poller's place in one file's list.
struct Interest {
  explicit Interest(int fd) : use(fd) {}

  FileUse use;
  files::FileWaiter waiter;
};

struct Scratch {
  static constexpr size_t kCapacity = 248;

  // As the program gave them.
  std::array<fd_set, 3> sets;
  std::array<pollfd, kCapacity> entries;
  alignas(Interest) std::array<std::byte, kCapacity * sizeof(Interest)> interests;
};
Scratch& scratch() { return this_fiber().side().scratch.as<Scratch>(); }

// The files that one poll or select waits for.
class Interests {
 public:
  Interests() = default;
  ~Interests() { clear(); }
  Interests(const Interests&) = delete;
  Interests& operator=(const Interests&) = delete;

  // False if only the kernel can wait for this file, or for so many.
  bool add(int fd, uint32_t poll_events) {
    if (count_ == Scratch::kCapacity) return false;
    auto* interest = new (first_ + count_) Interest(fd);
    if (!interest->use.route().parks_until_ready) {
      interest->~Interest();
      return false;
    }
    ++count_;
    uint32_t events = (poll_events & kEventsFor[kOutput]) != 0 ? kEventsFor[kOutput] : 0;
    if (events == 0 || (poll_events & kEventsFor[kInput]) != 0) events |= kEventsFor[kInput];
    interest->waiter = {{}, &this_fiber(), &woken_, events};
    interest->use->waiters.add_poller(interest->waiter);
    are_all_empty_ &= events == kEventsFor[kInput] && interest->use->is_known_empty();
    interest->use.unpin();
    return true;
  }

  [[nodiscard]] bool are_known_unready() const { return are_all_empty_; }

  bool watch() {
    for (Interest& interest : std::span(first_, count_)) {
      const bool is_watched = files::watch(interest.use, interest.waiter.events);
      interest.use.unpin();
      if (!is_watched) return false;
    }
    return true;
  }

  Wake wait(Deadline deadline) {
    ++this_machine().counters.netpoll_waits;
    return wait_until([this] { return woken_.load(relaxed) && woken_.exchange(false); },
                      WaitReason::poll, nullptr, deadline);
  }

  void clear() {
    for (Interest& interest : std::span(first_, count_)) {
      interest.use->waiters.remove(interest.waiter);
      files::unwatch_if_leaving(interest.use);
      interest.use.unpin();
      interest.~Interest();
    }
    count_ = 0;
  }

 private:
  Interest* first_ = reinterpret_cast<Interest*>(scratch().interests.data());
  size_t count_ = 0;
  bool are_all_empty_ = true;
  std::atomic<bool> woken_{false};
};

// The program's array for poll.
class PollSet {
 public:
  explicit PollSet(const Call& call) : entries_(call.arg<pollfd*>(0), call.arg<unsigned>(1)) {}

  // Joining the files' waiters costs less than a second system call.
  [[nodiscard]] bool is_small() const { return entries_.size() <= 8; }

  bool add_to(Interests& interests) const {
    const std::span<pollfd> copy = saved();
    return copy.size() == entries_.size() &&
           (copy.empty() || copy_user(copy.data(), entries_.data(), copy.size_bytes())) &&
           std::ranges::all_of(copy, [&](const pollfd& entry) {
             return entry.fd < 0 || interests.add(entry.fd, entry.events);
           });
  }

  // As in Linux, what another thread has written to the array meanwhile does not count.
  [[nodiscard]] long ask_after_wait(SystemCall call, const Timeout& timeout) const {
    call.args[0] = sys::word(saved().data());
    const long result = timeout.ask(call);
    for (const auto& [entry, programs] : std::views::zip(saved(), entries_)) {
      if (!write_user(&programs.revents, entry.revents)) return -EFAULT;
    }
    return result;
  }

  static bool save() { return true; }
  static void restore() {}

 private:
  [[nodiscard]] std::span<pollfd> saved() const {
    return std::span(scratch().entries).first(std::min(entries_.size(), Scratch::kCapacity));
  }

  std::span<pollfd> entries_;
};

// The program's three sets for select, which an answer of 0 wipes.
class SelectSet {
 public:
  explicit SelectSet(const SystemCall& call)
      : call_(call), limit_(static_cast<unsigned>(call.args[0])) {}

  [[nodiscard]] bool is_small() const { return limit_ == 0; }

  bool add_to(Interests& interests) const {
    const auto& [in, out, urgent] = scratch().sets;
    for (size_t word = 0; word < words(); ++word) {
      const uint64_t input = in.fds_bits[word] | urgent.fds_bits[word];
      const uint64_t output = out.fds_bits[word];
      for (uint64_t bits = input | output; bits != 0; bits &= bits - 1) {
        const int bit = std::countr_zero(bits);
        const size_t fd = word * NFDBITS + bit;
        const uint32_t events = (input >> bit & 1) * POLLIN | (output >> bit & 1) * POLLOUT;
        if (fd < limit_ && !interests.add(fd, events)) return false;
      }
    }
    return true;
  }

  // A descriptor that another thread has closed meanwhile is no error.
  [[nodiscard]] long ask_after_wait(const SystemCall& call, const Timeout& timeout) const {
    long result = timeout.ask(call);
    for (; result == -EBADF && drop_closed(); result = timeout.ask(call)) restore();
    return result;
  }

  [[nodiscard]] bool save() const {
    if (limit_ > FD_SETSIZE) return false;
    for (size_t index = 0; index < 3; ++index) {
      fd_set& copy = scratch().sets[index];
      copy = {};
      if (set(index) != nullptr && !copy_user(&copy, set(index), size())) return false;
    }
    return true;
  }

  void restore() const {
    for (size_t index = 0; index < 3; ++index) {
      if (set(index) == nullptr) continue;
      static_cast<void>(copy_user(set(index), &scratch().sets[index], size()));
    }
  }

 private:
  [[nodiscard]] bool drop_closed() const {
    bool has_dropped = false;
    for (fd_set& saved : scratch().sets) {
      for (size_t fd = 0; fd < limit_; ++fd) {
        if (!FD_ISSET(fd, &saved) || sys::call(SYS_fcntl, fd, F_GETFD) >= 0) continue;
        FD_CLR(fd, &saved);
        has_dropped = true;
      }
    }
    return has_dropped;
  }

  [[nodiscard]] fd_set* set(size_t index) const {
    return reinterpret_cast<fd_set*>(call_.args[index + 1]);
  }
  [[nodiscard]] size_t words() const { return (limit_ + NFDBITS - 1) / NFDBITS; }
  [[nodiscard]] size_t size() const { return words() * sizeof(fd_mask); }

  const SystemCall& call_;
  size_t limit_;
};

template <class Set>
long wait_for_any(const SystemCall& call, const Set& set, const Timeout& timeout, Mask mask) {
  // Now and then a placed fiber goes the long way, which takes its files out of the netpoller.

  const bool blocks =
      mask.lets_kernel_wait() && this_machine().random.below(tuning::kOddsOfLongWay) != 0;
  if (!files::may_intervene() || blocks || !set.save()) {
    mask.apply();
    return timeout.wait_in_kernel(call);
  }
  Wake wake = timeout.is_zero() ? Wake::timed_out : Wake::ready;
  bool is_over = false;
  // As in Linux, a ready file comes before a signal, and a signal before the timeout.
  const auto ask = [&](bool has_waited = false) {
    long result = has_waited ? set.ask_after_wait(call, timeout) : timeout.ask(call);
    if (result == 0) mask.apply();
    if (result == 0 && this_fiber().needs(kSignal | kEndsWaits) &&
        attend_while_waiting(this_fiber())) {
      result = kRestartIfNoHandler;
    }
    is_over = result != 0 || wake == Wake::timed_out;
    if (!is_over || result == kRestartIfNoHandler) set.restore();
    return result;
  };
  if (timeout.is_zero() || !set.is_small()) {
    if (const long result = ask(); is_over) return result;
  }
  Interests interests;
  const bool has_joined = set.add_to(interests);
  if (!has_joined || !interests.are_known_unready() || mask.set != nullptr) {
    if (const long result = ask(); is_over) return result;
  }
  if (!has_joined || mask.lets_kernel_wait() || !interests.watch()) {
    interests.clear();
    return timeout.wait_in_kernel(call, Pace::slow);
  }
  for (;;) {
    wake = interests.wait(timeout.deadline());
    if (const long result = ask(true); is_over) return result;
  }
}

template <class Set>
long poll_set(const SystemCall& call, const Set& set, Timeout timeout, Mask mask = {}) {
  if (const long error = timeout.start()) return error;
  if (const long error = mask.validate()) return error;
  const signals::SignalfdPoll signalfds;
  if (signalfds.has_signals() && set.save()) [[unlikely]] {
    if (const long result = timeout.ask(call, signalfds)) return result;
    set.restore();
  }
  const long result = wait_for_any(call, set, timeout, mask);
  timeout.write_back();
  return timeout.writes_back() ? result : timeout.across(result);
}

// Linux reads no more of a set than its table of descriptors has room for, so old programs pass
// their limit with sets of the usual size. weft's own descriptors have made that table larger.
long select_from(SystemCall call, Timeout timeout, Mask mask = {}) {
  if (static_cast<int>(call.args[0]) > FD_SETSIZE && !files::program_has_any_from(FD_SETSIZE)) {
    call.args[0] = FD_SETSIZE;
  }
  return poll_set(call, SelectSet(call), timeout, mask);
}

// Linux never restarts these calls, but only a restart code keeps their mask for the handler.
long wait_for_epoll(const SystemCall& call, const Timeout& timeout, Mask mask) {
  FileUse use(call.args[0]);
  if (use.hidden()) return -EBADF;
  const auto wait_in_kernel = [&] {
    files::unwatch_if_leaving(use);
    use.drop();
    mask.apply();
    return timeout.wait_in_kernel(call);
  };
  if (mask.lets_kernel_wait() || use.route().kind != files::FileKind::event ||
      use->mode.is_unusual()) {
    return wait_in_kernel();
  }

  files::FileWait wait(use, kInput, WaitReason::epoll);
  SystemCall attempt = call;
  // Only the kernel judges the other arguments.
  bool skips_look = !timeout.is_zero() && mask.set == nullptr &&
                    static_cast<int>(call.args[2]) > 0 && use->is_known_empty();
  for (Wake wake = timeout.is_zero() ? Wake::timed_out : Wake::ready;;
       wake = wait.until(timeout.deadline())) {
    attempt.args[0] = use.number();
    if (!std::exchange(skips_look, false)) {
      if (const long result = timeout.ask(attempt)) return result;
      use->hints.set_empty_at(wait.seen());
    }
    if (wake == Wake::timed_out) return 0;
    if (wake == Wake::interrupted) return kRestartIfNoHandler;
    if (use->mode.is_unusual() || !files::watch(use, kEventsFor[kInput])) {
      return wake == Wake::ready && !wait.has_waited() ? wait_in_kernel() : kRestartAlways;
    }
    mask.apply();
  }
}

// The kernel may have refused the entry only because the set lies in the netpoller's.
[[gnu::noinline]] long add_without_nesting(const Call& call) {
  files::stop_watching_epolls();
  const long result = pass(call);
  if (result != 0) files::watch_epolls_again();
  return result;
}

SystemCall without(const Call& call, size_t mask_argument) {
  SystemCall edited = call.system_call();
  edited.args[mask_argument] = 0;
  return edited;
}

}  // namespace

long shim_poll(Call& call) {
  return poll_set(call.system_call(), PollSet(call), {call, 2, Timeout::Form::milliseconds});
}

long shim_ppoll(Call& call) {
  return poll_set(without(call, 3), PollSet(call), {call, 2, Timeout::Form::timespec},
                  {call.arg<const SignalSet*>(3), call.arg<size_t>(4)});
}

long shim_select(Call& call) {
  return select_from(call.system_call(), {call, 4, Timeout::Form::timeval});
}

long shim_pselect(Call& call) {
  Mask mask;  // laid out as the kernel's sixth argument
  if (call.arg(5) != 0 && !read_user(mask, call.arg<const Mask*>(5))) return -EFAULT;
  return select_from(without(call, 5), {call, 4, Timeout::Form::timespec}, mask);
}

long shim_epoll_ctl(Call& call) {
  const long result = pass(call);
  if (call.arg<int>(1) != EPOLL_CTL_ADD) return result;
  if (result == -EINVAL || result == -ELOOP) return add_without_nesting(call);
  uint32_t events = 0;
  if (result == 0 && read_user(events, call.arg<const uint32_t*>(3)) &&
      (events & EPOLLEXCLUSIVE) != 0) {
    if (const FileUse use(call.arg<int>(0)); use) {
      use->mode.note_unusual();
      use->waiters.announce(kInput);
    }
  }
  return result;
}

long shim_epoll_wait(Call& call) {
  const bool is_precise = call.number() == SYS_epoll_pwait2;
  Timeout timeout(call, 3, is_precise ? Timeout::Form::timespec : Timeout::Form::milliseconds);
  Mask mask;
  if (call.number() != SYS_epoll_wait) mask = {call.arg<const SignalSet*>(4), call.arg<size_t>(5)};
  if (const long error = timeout.start()) return error;
  if (const long error = mask.validate()) return error;
  const signals::SignalfdPoll signalfds;
  if (signalfds.has_signals() && !files::is_hidden(call.arg<int>(0))) [[unlikely]] {
    files::stop_watching_epolls();
    if (const long result = timeout.ask(without(call, 4), signalfds)) return result;
  }
  return timeout.across(wait_for_epoll(without(call, 4), timeout, mask));
}

}  // namespace weft
