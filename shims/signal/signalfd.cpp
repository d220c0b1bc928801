#include "shims/signal/signalfd.h"

#include <sys/signalfd.h>

#include "core/base/lines.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/wake.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/pending.h"
#include "shims/signal/router.h"

namespace weft {
namespace signals {
namespace {

// One that is made before the first thread has a low number.
bool has_signalfd() {
  constexpr int kDescriptorsToTry = 64;
  for (int fd = 0; fd < kDescriptorsToTry; ++fd) {
    if (sys::call(SYS_fcntl, fd, F_GETFD) < 0 || own::contains(fd)) continue;
    Text<32> path;
    path << "/proc/self/fd/" << fd;
    std::array<char, 32> target{};
    sys::call(SYS_readlink, path.c_str(), target.data(), target.size() - 1);
    if (std::string_view(target.data()) == "anon_inode:[signalfd]") return true;
  }
  return false;
}

void note_signalfd(SignalSet set) {
  const Locked locked(lock);
  process.read_by_signalfd.fetch_or(set & ~kCaught);
  caught_for_signalfd.fetch_or(set & kCaught);
  fibers.for_each([](Fiber& fiber) {
    if (owed_to_signalfd(fiber) != 0) interrupt(fiber, kSignal);
  });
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

long read_from_queues(Fiber& fiber, const Call& call, SignalSet set) {
  auto* records = call.arg<signalfd_siginfo*>(1);
  const size_t room = call.arg<size_t>(2) / sizeof *records;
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

void adopt_signalfds(SignalSet blocked) {
  if (has_signalfd()) note_signalfd(blocked);
}

bool some_signalfd_reads_caught() { return caught_for_signalfd.load(relaxed) != 0; }

long read_possible_signalfd(Call& call, long (*read_file)(Call&)) {
  if (call.arg<size_t>(2) < sizeof(signalfd_siginfo)) return read_file(call);
  Fiber& fiber = this_fiber();
  SignalState& state = state_of(fiber);
  queue_caught(fiber);
  SignalSet caught = 0;
  {
    const Locked locked(lock);
    caught = (state.pending.set() | process.pending.set()) & caught_for_signalfd.load(relaxed);
    state.signalfd_read.begin();
  }
  const SignalSet set = caught != 0 ? set_read_by(call.arg<int>(0)) : 0;
  const long result = (set & caught) != 0 ? read_from_queues(fiber, call, set) : read_file(call);
  state.signalfd_read.end();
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
