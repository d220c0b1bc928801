// The files of a fiber's directory in /proc.
//
// Most are those of the kernel thread that stands in for it. `comm`, `stat` and `status` describe
// the fiber itself: opening one gives a memory file with the text of that moment.
#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

#include <algorithm>

#include "core/sched/binding.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/procfs/path.h"
#include "shims/procfs/text.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

struct Buffers {
  std::array<char, 256> path;
  std::array<char, 320> real_path;
  std::array<char, 7 << 10> original;
  std::array<char, 8 << 10> text;
};
Buffers& buffers() { return this_fiber().side().scratch.as<Buffers>(); }

// Each call either begins with its path, or with a directory and then the path.
size_t path_index(const Call& call) {
  switch (call.number()) {
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_readlink: return 0;
    default: return 1;
  }
}

proc::ThreadPath thread_path_in(const Call& call) {
  const size_t index = path_index(call);
  return proc::find_thread_path(index == 0 ? AT_FDCWD : call.arg<int>(0),
                                call.arg<const char*>(index), buffers().path);
}

long pass_to_stand_in(const Call& call, const proc::ThreadPath& path) {
  TextWriter real_path(buffers().real_path);
  real_path << path.parent << stand_in_for(*path.fiber) << path.rest;
  SystemCall translated = call.system_call();
  translated.args[path_index(call)] = sys::word(real_path.c_str());
  return call_blocking(translated);
}

long open_flags(const Call& call) {
  if (call.number() != SYS_openat2) return call.arg<int>(path_index(call) + 1);
  open_how how{};
  return read_user(how, call.arg<const open_how*>(2)) ? static_cast<long>(how.flags) : 0;
}

// Puts a file that holds `text` in place of the kernel's. Closing comes first, so that no second
// number is ever taken.
long replace_with_text(long fd, const TextWriter& text, long flags) {
  sys::call(SYS_close, fd);
  fd = sys::call(SYS_memfd_create, "proc",
                 MFD_ALLOW_SEALING | ((flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
  if (fd < 0) return fd;
  const long written = sys::call(SYS_pwrite64, fd, text.c_str(), text.view().size(), 0);
  if (written < 0) {
    sys::call(SYS_close, fd);
    return written;
  }
  sys::call(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
  return fd;
}

// The write family, on a `comm` file.
long write_name(Call& call, long tid) {
  Fiber* fiber = fibers.find(static_cast<int32_t>(tid));
  if (fiber == nullptr) return -ESRCH;
  iovec name{call.arg<void*>(1), call.arg<size_t>(2)};
  if (call.number() == SYS_writev) {
    // As in procfs, each piece is a write of its own.
    long total = 0;
    for (int i = 0; i < call.arg<int>(2); ++i, total += static_cast<long>(name.iov_len)) {
      if (!read_user(name, call.arg<const iovec*>(1) + i)) return -EFAULT;
      const long error =
          name.iov_len == 0
              ? 0
              : rename_thread(*fiber, static_cast<char*>(name.iov_base), name.iov_len);
      if (error != 0) return error;
    }
    return total;
  }
  if (call.number() != SYS_write) return -ESPIPE;
  const long error = rename_thread(*fiber, static_cast<char*>(name.iov_base), name.iov_len);
  return error != 0 ? error : static_cast<long>(name.iov_len);
}

long open_name(long fd, Fiber& fiber, long flags) {
  const int32_t tid = fiber.id();
  TextWriter text(buffers().text);
  text << task_of(fiber).identity.name_as_text() << '\n';
  fd = replace_with_text(fd, text, flags);
  if (fd >= 0 && (flags & O_ACCMODE) != O_RDONLY) {
    files::set_emulated(static_cast<int>(fd), write_name, tid);
  }
  return fd;
}

long open_rewritten(long fd, Fiber& fiber, long flags,
                    void (*rewrite)(Fiber&, std::string_view, TextWriter&)) {
  auto& original = buffers().original;
  const long size = sys::call(SYS_pread64, fd, original.data(), original.size(), 0);
  if (size <= 0 || static_cast<size_t>(size) == original.size()) return fd;
  TextWriter text(buffers().text);
  rewrite(fiber, {original.data(), static_cast<size_t>(size)}, text);
  return replace_with_text(fd, text, flags);
}

[[gnu::noinline]] long open_thread_file(const Call& call, const proc::ThreadPath& path) {
  Fiber& fiber = *path.fiber;
  const long flags = open_flags(call);
  // A thread may write only its own security attributes, and they are kernel state.
  if (path.rest.starts_with("/attr/") && (flags & O_ACCMODE) != O_RDONLY &&
      &fiber == &this_fiber() &&
      bind(fiber, kernel_state::kCredentials, "/proc/thread-self/attr") == nullptr) {
    return -ENOMEM;
  }
  // The kernel's own file is opened in any case, so that it judges the flags and permissions.
  const long fd = pass_to_stand_in(call, path);
  if (fd < 0) return fd;
  if (path.rest.empty() || path.rest == "/") proc::remember_directory(static_cast<int>(fd), fiber);
  if ((flags & O_PATH) != 0) return fd;
  if (path.rest == "/comm") return open_name(fd, fiber, flags);
  if (path.rest == "/stat") return open_rewritten(fd, fiber, flags, proc::rewrite_stat);
  if (path.rest == "/status") return open_rewritten(fd, fiber, flags, proc::rewrite_status);
  return fd;
}

[[gnu::noinline]] long read_thread_self(char* target, int size) {
  if (size <= 0) return -EINVAL;
  Text<32> text;
  text << fibers.pid() << "/task/" << this_fiber().id();
  const size_t length = std::min<size_t>(text.view().size(), size);
  return copy_user(target, text.c_str(), length) ? static_cast<long>(length) : -EFAULT;
}

}  // namespace

long shim_open(Call& call) {
  const proc::ThreadPath path = thread_path_in(call);
  return path.fiber == nullptr ? pass(call) : open_thread_file(call, path);
}

// The stat and access families.
long shim_look_up(Call& call) {
  const proc::ThreadPath path = thread_path_in(call);
  return path.fiber == nullptr || path.is_link ? pass(call) : pass_to_stand_in(call, path);
}

long shim_readlink(Call& call) {
  const proc::ThreadPath path = thread_path_in(call);
  if (path.fiber == nullptr) return pass(call);
  if (!path.is_link) return pass_to_stand_in(call, path);
  const size_t index = path_index(call);
  return read_thread_self(call.arg<char*>(index + 1), call.arg<int>(index + 2));
}

}  // namespace weft
