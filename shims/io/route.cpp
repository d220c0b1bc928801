#include "shims/io/route.h"

#include "core/observe/stats.h"
#include "shims/io/files.h"
#include "shims/io/traits.h"

namespace weft::files {
namespace {

// See files.h.
struct alignas(64) Restrictions {
  std::atomic<bool> by_io_uring{false};
  std::atomic<bool> by_shared_table{false};
  std::atomic<uint64_t> on_epolls{0};
};
constinit Restrictions restrictions;

// A transfer on a non-blocking socket needs no help, but is better attempted than passed on: a send
// often wakes a thread that takes the core, and sysmon would mistake that for blocking. That is
// safe only if the record cannot be out of date.
bool attempts_add_up(const OpenFile& file, FileKind kind) {
  if (kind < FileKind::event || file.mode.is_unusual()) return false;
  if (!file.mode.is_nonblocking()) return true;
  return is_socket(kind) && file.mode.is_exact() && !restrictions.by_io_uring.load(relaxed);
}

}  // namespace

Route route_for(OpenFile* file) {
  if (file == nullptr || !may_intervene()) return {};
  WEFT_ASSERT(file->usage.is_pinned(), "a file's number is used without a pin");
  if (file->kind.load(acquire) == FileKind::unknown) [[unlikely]] {
    classify(*file);
  }
  const FileKind kind = may_watch(*file) ? file->kind.load(acquire) : FileKind::device;
  return {kind, is_watchable(kind), attempts_add_up(*file, kind)};
}

bool prefers_kernel() { return this_machine().is_placed(); }

bool has_no_timeout(const OpenFile& file) {
  return file.mode.checked_at() != 0 && file.mode.timeout(kInput) == 0;
}

bool may_intervene() {
  return !this_fiber().is_bound() && !restrictions.by_shared_table.load(relaxed);
}

void note_shared_table() {
  restrictions.by_shared_table = true;
  stats::count_hindrance(stats::Hindrance::shared_descriptors);
}

bool may_watch(const OpenFile& file) {
  return file.kind.load(relaxed) != FileKind::event || restrictions.on_epolls.load() == 0;
}

void rule_out_epolls() { ++restrictions.on_epolls; }
void watch_epolls_again() { --restrictions.on_epolls; }

void note_io_uring() {
  if (!restrictions.by_io_uring.load(relaxed)) restrictions.by_io_uring = true;
}

}  // namespace weft::files
