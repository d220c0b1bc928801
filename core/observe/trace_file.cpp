#include "core/observe/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "core/base/notice.h"
#include "core/base/spin_lock.h"
#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/resources/own_descriptors.h"

namespace weft::trace_file {
namespace {

constexpr size_t kLargest = 64 << 20;  // some 350,000 slices, which a browser still loads quickly
constexpr std::string_view kCloser = "]\n";

// Buffers are here and not on the stack, which may be a fiber's.
struct State {
  SpinLock<Rank::trace_file> lock;  // guards all of this
  std::atomic<bool> open{false};    // may be read without it
  size_t closer_at = 0;
  std::array<char, 4200> path{};
  std::array<char, 4400> buffer{};
};
constinit State state;

void give_up(std::string_view what, std::string_view cause) {
  state.open.store(false, relaxed);
  TextWriter line(state.buffer);
  print_notice(line << "weft: " << what << " WEFT_TRACE to " << Quoted{state.path.data()} << ": "
                    << cause << '\n');
}

// A write beyond RLIMIT_FSIZE would send the program SIGXFSZ.
bool may_grow_to(size_t size) {
  rlimit limit{};
  sys::call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  return size <= std::min<size_t>(limit.rlim_cur, kLargest);
}

// Returns 0 or minus an errno.
long write_at(size_t offset, std::string_view text) {
  const own::Pinned fds;
  const long written = sys::call(SYS_pwrite64, fds[Own::trace], text.data(), text.size(), offset);
  if (written < 0) return written;
  return static_cast<size_t>(written) == text.size() ? 0 : -ENOSPC;
}

// The lock keeps a second process from writing over the first. Returns 0 or minus an errno.
long create() {
  const long fd = sys::call(SYS_openat, AT_FDCWD, state.path.data(),
                            O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  if (fd < 0) return fd;
  if (sys::call(SYS_flock, fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK) {
    sys::call(SYS_close, fd);
    return -EWOULDBLOCK;
  }
  sys::call(SYS_ftruncate, fd, 0);
  if (!own::adopt(Own::trace, fd)) return -EMFILE;
  return may_grow_to(kPageSize) ? write_at(0, "[]\n") : -EFBIG;
}

}  // namespace

bool open() {
  TextWriter path(state.path);
  expand_path(settings.trace, path);
  if (const long error = create()) {
    give_up("cannot write", error == -EWOULDBLOCK ? "another process does; put %p in the path"
                                                  : above::describe_error(-error));
    return false;
  }
  state.closer_at = 1;
  state.open.store(true, relaxed);
  return true;
}

bool is_open() { return state.open.load(relaxed); }

void append(std::string_view element) {
  const Locked locked(state.lock);
  if (!is_open()) return;
  const std::string_view separator = state.closer_at == 1 ? "\n" : ",\n";
  TextWriter text(state.buffer);
  // SIGKILL or a full disk can cut a write short, but only between pages. So no element lies across
  // two, and the worst case is an array without its bracket, which the format allows.
  const size_t page_end = (state.closer_at / kPageSize + 1) * kPageSize;
  if (state.closer_at + separator.size() + element.size() + kCloser.size() > page_end) {
    if (!may_grow_to(page_end + kPageSize)) {
      return give_up("stopped writing", "it has reached its size limit");
    }
    while (state.closer_at + text.view().size() < page_end) text << ' ';
  }
  text << separator << element << kCloser;
  if (const long error = write_at(state.closer_at, text.view())) {
    write_at(state.closer_at, kCloser);
    return give_up("stopped writing", above::describe_error(-error));
  }
  state.closer_at += text.view().size() - kCloser.size();
}

}  // namespace weft::trace_file
