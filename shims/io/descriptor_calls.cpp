// The calls that close, copy or reconfigure a descriptor. Each keeps the file table true.
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "core/sched/binding.h"
#include "shims/io/file_owner.h"
#include "shims/io/file_table.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/signal/signal.h"
#include "shims/task/threads.h"

namespace weft {
namespace {

using files::FileUse;

long close_number(int fd) {
  this_task().io.note_closed(fd);
  const files::Closing closing(fd);
  const long result = call_blocking({SYS_close, {fd}});
  // An interrupted close has freed the number, so a restart could close another thread's file.
  return result == kRestartIfNoHandler ? -EINTR : result;
}

// `fd` is about to be copied. False if the program may not see it.
bool share(int fd) {
  const FileUse use(fd);
  if (!use) return !use.hidden();
  const Locked locked(use->setup_lock);
  use->mode.note_shared();
  return true;
}

// Gives this fiber a descriptor table of its own, which only a kernel thread can hold.
long unshare_files() {
  if (live_threads.count() == 1) return 0;
  if (bind(this_fiber(), kernel_state::kUnshared, "close_range") == nullptr) return -ENOMEM;
  const long result = sys::call(SYS_close_range, ~0U, ~0U, CLOSE_RANGE_UNSHARE);
  if (result == 0) files::leave_table();
  return result;
}

// Makes a call that sets or clears O_NONBLOCK.
long set_nonblocking(const Call& call, const FileUse& use, bool nonblocking) {
  const Locked locked(use->setup_lock);
  const long result = pass_quick(call.system_call());
  if (result == 0) use->mode.set_nonblocking(nonblocking);
  return result;
}

}  // namespace

long shim_close(Call& call) {
  const int fd = call.arg<int>(0);
  return files::is_hidden(fd) ? -EBADF : close_number(fd);
}

long shim_close_range(Call& call) {
  long first = call.arg<unsigned>(0);
  const long last = call.arg<unsigned>(1);
  const auto flags = call.arg<unsigned>(2);
  if (first > last || (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)) != 0) return -EINVAL;
  if ((flags & CLOSE_RANGE_UNSHARE) != 0) {
    if (const long error = unshare_files()) return error;
  }
  if ((flags & CLOSE_RANGE_CLOEXEC) != 0) {
    return sys::call(SYS_close_range, first, last, CLOSE_RANGE_CLOEXEC);
  }
  while (first <= last) {
    const long known = files::first_in_use(first, last);
    const long end = known < 0 ? last : known;
    long result = 0;
    if (known < 0 || !files::is_hidden(known)) {
      const files::Closing closing(known);
      result = call_blocking({SYS_close_range, {first, end}});
    } else if (first < known) {
      result = call_blocking({SYS_close_range, {first, known - 1}});
    }
    if (result != 0) return result;
    first = end + 1;
  }
  return 0;
}

long shim_dup(Call& call) {
  return share(call.arg<int>(0)) ? pass_quick(call.system_call()) : -EBADF;
}

long shim_dup_onto(Call& call) {
  const int from = call.arg<int>(0);
  const int to = call.arg<int>(1);
  if (!share(from)) return -EBADF;
  if (from == to) return pass_quick(call.system_call());
  const bool was_hidden = files::is_hidden(to);
  if (was_hidden) {
    if (const long error = files::vacate(to)) return error;
  }
  const files::Closing closing(to);
  const long result = pass(call);
  if (result < 0 && was_hidden) sys::call(SYS_close, to);
  return result;
}

long shim_fcntl(Call& call) {
  const int command = call.arg<int>(1);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) return shim_dup(call);
  FileUse use(call.arg<int>(0));
  if (use.hidden()) return -EBADF;
  if (use && command == F_SETFL) return set_nonblocking(call, use, (call.arg(2) & O_NONBLOCK) != 0);
  if (use && command == F_GETFL) {
    const Locked locked(use->setup_lock);  // waits out a temporary O_NONBLOCK
    return pass_quick(call.system_call());
  }
  use.drop();
  return concerns_file_owner(command) ? control_file_owner(call) : pass(call);
}

long shim_ioctl(Call& call) {
  FileUse use(call.arg<int>(0));
  if (use.hidden()) return -EBADF;
  int on = 0;
  if (use && call.arg<unsigned>(1) == FIONBIO && read_user(on, call.arg<const int*>(2))) {
    return set_nonblocking(call, use, on != 0);
  }
  const bool is_terminal = use.route().kind == files::FileKind::terminal;
  use.drop();
  return is_terminal ? signals::call_on_terminal(call.system_call(), Pace::unknown) : pass(call);
}

}  // namespace weft
