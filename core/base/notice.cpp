#include "core/base/notice.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>

#include "core/base/lasting.h"
#include "core/base/sys.h"

namespace weft {
namespace {

constexpr int kErrors = 2;

using FileId = std::array<uint64_t, 2>;
WEFT_LASTING FileId errors_at_load{};

FileId identify_errors() {
  struct stat file{};
  sys::call(SYS_newfstatat, kErrors, "", &file, AT_EMPTY_PATH);
  return {file.st_dev, file.st_ino};
}

}  // namespace

void note_standard_error() { errors_at_load = identify_errors(); }

void print_notice(const TextWriter& line) {
  pollfd errors{kErrors, POLLOUT, 0};
  sys::call(SYS_poll, &errors, 1, 0);
  if (errors.revents == POLLOUT && errors_at_load == identify_errors()) line.write_to(kErrors);
}

}  // namespace weft
