#include "shims/procfs/live_files.h"

#include <unistd.h>

#include <algorithm>

#include <fcntl.h>
#include <bit>
#include "core/resources/mappings.h"
#include "shims/io/files.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/procfs/text.h"
#include "shims/task/task.h"
#include "shims/thread/identity.h"

namespace weft::proc {
namespace {

enum class File : int16_t { comm, timer_slack, stat, status, io };

struct Cookie {
  int32_t id;  // the fiber's; 0 for a main thread that has ended
  File file;
  bool is_of_process;
  bool padding = false;
};

// As in Linux, a read that goes on from another gets the rest of the same text.
struct Snapshot {
  int fd;
  long cookie;
  size_t size;
  std::array<char, 8 << 10> text;
};
using Snapshots = std::array<Snapshot, 8>;

constinit SpinLock<Rank::proc_text> lock;
constinit Snapshots* snapshots = nullptr;

// Returns 0 or minus an errno.
long make_text(int fd, Cookie cookie, Fiber& fiber, TextWriter& text) {
  if (cookie.file == File::comm) {
    text << task_of(fiber).identity.name_as_text() << '\n';
  } else if (cookie.file == File::timer_slack) {
    text << timer_slack_of(fiber) << '\n';
  } else {
    auto& original = this_fiber().side().scratch.as<std::array<char, 7 << 10>>();
    const long size = sys::call(SYS_pread64, fd, original.data(), original.size(), 0);
    if (size < 0) return size;
    if (static_cast<size_t>(size) == original.size()) return -EFBIG;
    const Subject subject{fiber, cookie.is_of_process, cookie.id == 0};
    const std::string_view view(original.data(), size);
    if (cookie.file == File::stat) rewrite_stat(subject, view, text);
    if (cookie.file == File::status) rewrite_status(subject, view, text);
    if (cookie.file == File::io) rewrite_io(subject, view, text);
  }
  return 0;
}

long read_text(int fd, long cookie, const iovec& into, size_t offset) {
  const int32_t id = std::bit_cast<Cookie>(cookie).id;
  Fiber* fiber = id != 0 ? fibers.find(id) : &this_fiber();
  if (fiber == nullptr) return -ESRCH;
  const Locked locked(lock);
  if (snapshots == nullptr) snapshots = static_cast<Snapshots*>(mappings::make(sizeof(Snapshots)));
  if (snapshots == nullptr) return -ENOMEM;
  Snapshot& snapshot = (*snapshots)[fd % snapshots->size()];
  if (offset == 0 || snapshot.fd != fd || snapshot.cookie != cookie) {
    TextWriter text(snapshot.text);
    const long error = make_text(fd, std::bit_cast<Cookie>(cookie), *fiber, text);
    if (error == -EFBIG) {  // with hundreds of groups; the kernel's text is better than a part
      snapshot.fd = -1;
      return sys::call(SYS_pread64, fd, into.iov_base, into.iov_len, offset);
    }
    snapshot.fd = fd;
    snapshot.cookie = cookie;
    snapshot.size = text.view().size();
    if (error != 0) return error;
  }
  if (offset >= snapshot.size) return 0;
  const size_t size = std::min(into.iov_len, snapshot.size - offset);
  return copy_user(into.iov_base, &snapshot.text[offset], size) ? static_cast<long>(size) : -EFAULT;
}

long write_setting(int fd, Cookie cookie, const iovec& text) {
  Fiber* fiber = fibers.find(cookie.id);
  if (fiber == nullptr) return -ESRCH;
  const auto* given = static_cast<const char*>(text.iov_base);
  if (cookie.file == File::timer_slack) {
    std::array<char, 24> digits{};
    std::string_view number(digits.data(), std::min(text.iov_len, digits.size()));
    if (!copy_user(digits.data(), given, number.size())) return -EFAULT;
    const int64_t slack = take_number(number);
    if (slack < 0 || !trimmed(number).empty()) return -EINVAL;
    set_timer_slack(*fiber, slack);
  } else if (const long error = rename_thread(*fiber, given, text.iov_len)) {
    return error;
  } else if (fiber->home() != nullptr) {
    sys::call(SYS_write, fd, given, text.iov_len);  // for other processes to see
  }
  return static_cast<long>(text.iov_len);
}

long serve(const files::Piece& piece, long cookie) {
  const long mode = sys::call(SYS_fcntl, piece.fd, F_GETFL) & O_ACCMODE;
  if (mode == (piece.is_write ? O_RDONLY : O_WRONLY)) return -EBADF;
  if (piece.is_write) {
    const auto which = std::bit_cast<Cookie>(cookie);
    if (which.file >= File::stat) return -EINVAL;
    return piece.offset >= 0 ? -ESPIPE : write_setting(piece.fd, which, piece.buffer);
  }
  if (piece.offset >= 0) return read_text(piece.fd, cookie, piece.buffer, piece.offset);
  const long position = sys::call(SYS_lseek, piece.fd, 0, SEEK_CUR);
  const long size = position < 0 ? position : read_text(piece.fd, cookie, piece.buffer, position);
  if (size > 0) sys::call(SYS_lseek, piece.fd, position + size, SEEK_SET);
  return size;
}

}  // namespace

void take_over_if_live(int fd, const ThreadPath& path) {
  constexpr std::array<std::string_view, 5> kNames{"/comm", "/timerslack_ns", "/stat", "/status",
                                                   "/io"};
  const auto* name = std::ranges::find(kNames, path.rest);
  if (name == kNames.end()) return;
  const auto file = static_cast<File>(name - kNames.begin());
  if (path.fiber == nullptr && file != File::stat && file != File::status) return;
  const Cookie cookie{path.fiber != nullptr ? path.fiber->id() : 0, file,
                      path.form >= ThreadPath::Form::by_tid};
  files::set_emulated(fd, serve, std::bit_cast<long>(cookie));
}

void adopt_if_live(int fd, const char* target) {
  auto& buffer = this_fiber().side().scratch.as<std::array<char, 512>>();
  const ThreadPath path = find_thread_path(AT_FDCWD, target, buffer);
  if (path.fiber != nullptr) take_over_if_live(fd, path);
}

}  // namespace weft::proc
