#include "shims/signal/signalfd.h"

#include <sys/signalfd.h>

#include "core/base/lines.h"
#include "core/sched/wake.h"
#include "core/threads/machines.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/pending.h"
#include "shims/signal/router.h"

namespace weft {
namespace signals {
namespace {

// Returns the signals that only weft can show to a signalfd.
SignalSet begin_looking(Fiber& fiber) {
  SignalState& state = state_of(fiber);
  queue_caught(fiber);
  const Locked locked(lock);
  state.signalfd_read.begin();
  return (state.pending.set() | process.pending.set()) & caught_for_signalfd.load(relaxed);
}

// Empty for any other file.
SignalSet set_read_by(int fd) {
  Text<40> path;
  path << "/proc/thread-self/fdinfo/" << fd;
  SignalSet set = 0;
  for_each_line(path.c_str(), [&](std::string_view line) {
    if (take_prefix(line, "sigmask:\t")) set = parse_signal_set(line);
  });
  return set;
}

// As in Linux, the signal and its code say which fields have a meaning.
signalfd_siginfo to_record(const FullSignalInfo& full) {
  const auto info = std::bit_cast<siginfo_t>(full);
  signalfd_siginfo record{};
  record.ssi_signo = info.si_signo;
  record.ssi_errno = info.si_errno;
  record.ssi_code = info.si_code;
  const bool has_cause = info.si_code > SI_USER && info.si_code < SI_KERNEL;
  if (has_cause && info.si_signo == SIGCHLD) {
    record.ssi_pid = info.si_pid;
    record.ssi_uid = info.si_uid;
    record.ssi_status = info.si_status;
    record.ssi_utime = info.si_utime;
    record.ssi_stime = info.si_stime;
  } else if (has_cause && (kFaults & bit_of(info.si_signo)) != 0) {
    record.ssi_addr = sys::word(info.si_addr);
  } else if (has_cause || info.si_code == SI_SIGIO) {
    record.ssi_band = info.si_band;
    record.ssi_fd = info.si_fd;
  } else {
    (info.si_code == SI_TIMER ? record.ssi_tid : record.ssi_pid) = info.si_pid;
    (info.si_code == SI_TIMER ? record.ssi_overrun : record.ssi_uid) = info.si_uid;
    if (info.si_code < 0) {
      record.ssi_ptr = sys::word(info.si_ptr);
      record.ssi_int = info.si_int;
    }
  }
  return record;
}

long read_from_queues(Fiber& fiber, iovec buffer, SignalSet set) {
  auto* records = static_cast<signalfd_siginfo*>(buffer.iov_base);
  const size_t room = buffer.iov_len / sizeof *records;
  fiber.attend_to(kSignal);  // take() may fetch more from the home than fits; the exit returns it
  size_t count = 0;
  for (FullSignalInfo info; count < room && take(fiber, set, info, true); ++count) {
    if (write_user(records + count, to_record(info))) continue;
    if (count == 0) return -EFAULT;
    break;
  }
  return count != 0 ? sys::word(count * sizeof *records) : kRestartAlways;  // a rival was first
}

}  // namespace

void note_signalfd(SignalSet set) {
  const Locked locked(lock);
  process.read_by_signalfd.fetch_or(set & ~kCaught);
  caught_for_signalfd.fetch_or(set & kCaught);
  fibers.for_each([](Fiber& fiber) {
    if (owed_to_signalfd(fiber) != 0) interrupt(fiber, kSignal);
  });
}

bool some_signalfd_reads_caught() { return caught_for_signalfd.load(relaxed) != 0; }

long read_possible_signalfd(Call& call, iovec buffer, long (*read_file)(Call&)) {
  if (buffer.iov_len < sizeof(signalfd_siginfo)) return read_file(call);
  Fiber& fiber = this_fiber();
  SignalState& state = state_of(fiber);
  const SignalSet caught = begin_looking(fiber);
  const SignalSet set = caught != 0 ? set_read_by(call.arg<int>(0)) : 0;
  const long result = (set & caught) != 0 ? read_from_queues(fiber, buffer, set) : read_file(call);
  state.signalfd_read.end();
  return result;
}

SignalfdPoll::SignalfdPoll() {
  if (some_signalfd_reads_caught()) [[unlikely]] {
    is_looking_ = true;
    caught_ = begin_looking(this_fiber());
  }
}

SignalfdPoll::~SignalfdPoll() {
  if (is_looking_) this_task().signals.signalfd_read.end();
}

// With the kick claimed, no other SIGURG is aimed at this thread.
long SignalfdPoll::ask(const SystemCall& call) const {
  const KicksHeldOff so_that_none_is_taken_for_the_programs;
  const sys::SignalsBlocked while_they_are_lent;
  for_each_signal(caught_,
                  [](int signal) { queue_in_kernel({.signal = signal, .code = SI_QUEUE}); });
  const long result = pass_quick(call);
  for_each_signal(caught_, [](int signal) {
    SignalInfo lent;
    take_from_kernel(bit_of(signal), lent);
  });
  return result;
}

}  // namespace signals

long shim_signalfd(Call& call) {
  const long result = pass_quick(call.system_call());
  SignalSet set = 0;
  if (result >= 0 && read_user(set, call.arg<const SignalSet*>(1))) signals::note_signalfd(set);
  return result;
}

}  // namespace weft
