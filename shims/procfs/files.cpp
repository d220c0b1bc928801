// The calls that take a path, which may lead to a fiber's directory in /proc. Its files are those
// of the kernel thread that stands in for it, but see live_files.h.
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/sched/binding.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/procfs/control_groups.h"
#include "shims/procfs/live_files.h"
#include "shims/task/threads.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

using proc::ThreadPath;

struct Buffers {
  std::array<char, 512> path;
  std::array<char, 560> real_path;
};

Buffers& buffers() { return this_fiber().side().scratch.as<Buffers>(); }

// Each call either begins with its path, or with a directory and then the path.
size_t path_index(const Call& call) {
  switch (call.number()) {
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_chdir:
    case SYS_readlink: return 0;
    default: return 1;
  }
}

ThreadPath thread_path_in(const Call& call) {
  const size_t index = path_index(call);
  return proc::find_thread_path(index == 0 ? AT_FDCWD : call.arg<int>(0),
                                call.arg<const char*>(index), buffers().path);
}

long pass_to_stand_in(const Call& call, const ThreadPath& path) {
  if (path.fiber == nullptr || path.form == ThreadPath::Form::process) return pass(call);
  TextWriter real_path(buffers().real_path);
  real_path << (path.form == ThreadPath::Form::by_tid ? "/proc/" : "/proc/self/task/")
            << stand_in_for(*path.fiber) << path.rest;
  SystemCall translated = call.system_call();
  translated.args[path_index(call)] = sys::word(real_path.c_str());
  const long result = call_blocking(translated);
  // The program may have asked to stay beneath a directory, or have another pid namespace's /proc.
  return result == -EXDEV || (result == -ENOENT && path.fiber == &this_fiber()) ? pass(call)
                                                                                : result;
}

long open_flags(const Call& call) {
  if (call.number() != SYS_openat2) return call.arg<int>(path_index(call) + 1);
  open_how how{};
  return read_user(how, call.arg<const open_how*>(2)) ? static_cast<long>(how.flags) : 0;
}

bool is_directory_itself(const ThreadPath& path) { return path.rest.empty() || path.rest == "/"; }

// A thread may write only its own security attributes and login id, and they are kernel state.
// Returns 0, or the call's result.
long prepare_to_change_credentials() {
  constexpr const char* kWhy = "/proc/thread-self/attr";
  if (withdrawal::main_is_alone()) return withdrawal::before_call(kWhy);
  return bind(this_fiber(), kernel_state::kCredentials, kWhy) != nullptr ? 0 : -ENOMEM;
}

long serve_credentials(const files::Piece& piece, long) {
  const long result = pass_quick(piece.as_call());
  if (piece.is_write && result >= 0) kernel_state::note_confinement(this_fiber());
  return result;
}

// Only the kernel counts these, and only by kernel thread.
void prepare_counters(const ThreadPath& path) {
  const bool counts = path.rest == "/io" || path.rest == "/schedstat" || path.rest == "/sched";
  const bool is_summed = path.rest == "/io" && path.form >= ThreadPath::Form::by_tid;
  if (!counts || is_summed) return;
  if (path.fiber == &this_fiber() || real_tids::known_tid(*path.fiber) < kFirstFiberId) {
    bind(*path.fiber, kernel_state::kCounters, "proc_counters");
  }
}

[[gnu::noinline]] long open_thread_file(const Call& call, const ThreadPath& path) {
  Fiber& fiber = *path.fiber;
  const long flags = open_flags(call);
  const bool changes_credentials = (path.rest.starts_with("/attr/") || path.rest == "/loginuid") &&
                                   (flags & O_ACCMODE) != O_RDONLY && &fiber == &this_fiber();
  if (changes_credentials) {
    if (const long result = prepare_to_change_credentials()) return result;
  }
  if (path.rest == "/stat" || path.rest == "/status") real_tids::known_tid(fiber);
  prepare_counters(path);
  const long fd = pass_to_stand_in(call, path);
  if (fd < 0) return fd;
  if (changes_credentials) files::set_emulated(static_cast<int>(fd), serve_credentials, 0);
  if (is_directory_itself(path)) proc::remember_directory(static_cast<int>(fd), fiber);
  if ((flags & O_PATH) == 0) proc::take_over_if_live(static_cast<int>(fd), path);
  return fd;
}

[[gnu::noinline]] long read_thread_self(char* target, int size) {
  if (size <= 0) return -EINVAL;
  Text<32> text;
  text << fibers.pid() << "/task/" << real_tids::known_tid(this_fiber());
  const size_t length = std::min<size_t>(text.view().size(), size);
  return copy_user(target, text.c_str(), length) ? static_cast<long>(length) : -EFAULT;
}

// After a chroot, a sandbox may count its threads through a descriptor that it has kept.
[[gnu::noinline]] bool is_task_directory(uint64_t inode, uint64_t links) {
  struct stat status{};
  const bool is_known = sys::call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) == 0;
  return is_known ? status.st_ino == inode : links == 2 + machines.count();
}

// /proc/self/task has two links more than the process has threads. The members are the program's.
template <class BlockSize, class Mode, class Inode, class Links>
void correct_link_count(BlockSize* block_size, Mode* mode, Inode* inode, Links* links) {
  BlockSize its_block_size = 0;
  Mode its_mode = 0;
  Inode its_inode = 0;
  Links its_links = 0;
  if (read_user(its_block_size, block_size) && its_block_size == proc::kBlockSize &&
      read_user(its_mode, mode) && its_mode == (S_IFDIR | 0555) && read_user(its_inode, inode) &&
      read_user(its_links, links) && is_task_directory(its_inode, its_links)) {
    std::ignore = write_user(links, static_cast<Links>(2 + live_threads.count_with_main()));
  }
}

long correct_status(long result, struct stat* status) {
  if (result == 0)
    correct_link_count(&status->st_blksize, &status->st_mode, &status->st_ino, &status->st_nlink);
  return result;
}

}  // namespace

long shim_open(Call& call) {
  const ThreadPath path = thread_path_in(call);
  if (path.fiber != nullptr) return open_thread_file(call, path);
  const long fd = pass(call);
  this_task().io.note_opened(fd);
  if (fd >= 0 && path.form == ThreadPath::Form::process && (open_flags(call) & O_PATH) == 0) {
    proc::take_over_if_live(static_cast<int>(fd), path);  // the main thread has ended
  } else if (fd >= 0 && (open_flags(call) & O_ACCMODE) != O_RDONLY) {
    proc::take_over_if_thread_list(
        static_cast<int>(fd),
        proc::read_string(call.arg<const char*>(path_index(call)), buffers().path));
  }
  return fd;
}

// The access family, and the rest of the stat family.
long shim_look_up(Call& call) {
  const ThreadPath path = thread_path_in(call);
  return path.form == ThreadPath::Form::link ? pass(call) : pass_to_stand_in(call, path);
}

long shim_stat(Call& call) {
  return correct_status(shim_look_up(call), call.arg<struct stat*>(path_index(call) + 1));
}

long shim_fstat(Call& call) { return correct_status(pass(call), call.arg<struct stat*>(1)); }

long shim_statx(Call& call) {
  const long result = shim_look_up(call);
  auto* status = call.arg<struct statx*>(4);
  if (result == 0)
    correct_link_count(&status->stx_blksize, &status->stx_mode, &status->stx_ino,
                       &status->stx_nlink);
  return result;
}

long shim_chdir(Call& call) {
  const ThreadPath path = thread_path_in(call);
  const long result = pass_to_stand_in(call, path);
  if (result == 0 && path.fiber != nullptr && is_directory_itself(path))
    proc::remember_directory(AT_FDCWD, *path.fiber);
  return result;
}

long shim_readlink(Call& call) {
  const ThreadPath path = thread_path_in(call);
  if (path.form != ThreadPath::Form::link) return pass_to_stand_in(call, path);
  const size_t index = path_index(call);
  return read_thread_self(call.arg<char*>(index + 1), call.arg<int>(index + 2));
}

}  // namespace weft
