#include "shims/io/emulated.h"

#include <sys/uio.h>

#include "shims/io/file_table.h"

namespace weft::files {
namespace {

alignas(64) constinit std::atomic<bool> has_emulated{false};

bool takes_vector(long number) {
  return number != SYS_read && number != SYS_write && number != SYS_pread64 &&
         number != SYS_pwrite64;
}

bool takes_offset(long number) {
  return number != SYS_read && number != SYS_write && number != SYS_readv && number != SYS_writev;
}

}  // namespace

void set_emulated(int fd, long (*serve)(const Piece&, long), long cookie) {
  OpenFile* file = add_created(fd, FileKind::plain, false, 0);
  if (file == nullptr) return;
  file->emulation = {serve, cookie};
  if (!has_emulated.load(relaxed)) has_emulated = true;
  file->kind.store(FileKind::emulated, release);
}

bool any_is_emulated() { return has_emulated.load(relaxed); }

long serve_emulated(const Call& call, Direction direction, Emulation emulation) {
  Piece piece{call.arg<int>(0),
              direction == kOutput,
              {call.arg<void*>(1), call.arg<size_t>(2)},
              takes_offset(call.number()) ? call.arg(3) : -1};
  const bool may_use_position =
      !takes_offset(call.number()) || call.number() == SYS_preadv2 || call.number() == SYS_pwritev2;
  if (piece.offset < (may_use_position ? -1 : 0)) return -EINVAL;
  if (!takes_vector(call.number())) return emulation.serve(piece, emulation.cookie);
  if (call.arg<size_t>(2) > UIO_MAXIOV) return -EINVAL;
  long total = 0;
  for (const iovec& buffer : std::span(call.arg<const iovec*>(1), call.arg<size_t>(2))) {
    if (!read_user(piece.buffer, &buffer)) return -EFAULT;
    const long size = piece.buffer.iov_len != 0 ? emulation.serve(piece, emulation.cookie) : 0;
    if (size < 0) return total != 0 ? total : size;
    total += size;
    if (piece.offset >= 0) piece.offset += size;
    if (static_cast<size_t>(size) != piece.buffer.iov_len) break;
  }
  return total;
}

}  // namespace weft::files
