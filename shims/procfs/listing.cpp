// Directory listings: /proc/self/task shows the fibers, and /proc/self/fd only the program's own.
#include <dirent.h>
#include <unistd.h>

#include <algorithm>

#include "shims/call/call.h"
#include "shims/io/files.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/procfs/path.h"

namespace weft {
namespace {

// The kernel's struct linux_dirent64, with room for a number. In the older struct, which getdents
// gives, the type comes after the name.
struct DirectoryEntry {
  uint64_t inode = 0;
  int64_t next_position = 0;
  uint16_t size = 0;
  std::array<char, 14> type_and_name{DT_DIR};
};

bool has_type_first(const Call& call) { return call.number() == SYS_getdents64; }

// The position is kept in the kernel's open file, so that rewinddir, seekdir and dup work. It is
// 0 for ".", 1 for "..", 2 for a main thread that has ended, and then counts through the fiber
// table.
constexpr long kEndedMain = 2;
constexpr long kFirstThread = 3;

// The first entry at or after the position; its size is 0 if there is none.
DirectoryEntry thread_entry(long position) {
  DirectoryEntry entry{.inode = 1, .next_position = position + 1, .size = sizeof(DirectoryEntry)};
  TextWriter name(std::span(entry.type_and_name).subspan(1));
  if (position < kEndedMain) {
    name << std::string_view("..", position + 1);
    return entry;
  }
  if (position == kEndedMain && fibers.main() == nullptr) {
    name << fibers.pid();
    return entry;
  }
  int32_t id = 0;
  const Fiber* fiber =
      fibers.find_if([&id](Fiber& live) { return (id = real_tids::known_tid(live)) != 0; },
                     std::clamp<long>(position - kFirstThread, 0, kMostFibers));
  if (fiber == nullptr) return {};
  name << id;
  entry.inode = id;
  entry.next_position = kFirstThread + fiber->record.index() + 1;
  return entry;
}

long list_threads(const Call& call) {
  const int fd = call.arg<int>(0);
  auto* entries = call.arg<DirectoryEntry*>(1);
  const size_t size = call.arg<unsigned>(2);
  long position = sys::call(SYS_lseek, fd, 0, SEEK_CUR);
  if (position < 0) return position;
  size_t count = 0;
  for (DirectoryEntry entry; (entry = thread_entry(position)).size != 0;
       position = entry.next_position) {
    if (!has_type_first(call))
      std::ranges::rotate(entry.type_and_name, entry.type_and_name.begin() + 1);
    const bool fits = count < size / sizeof entry;
    if (!fits || !write_user(entries + count, entry)) {
      if (count == 0) return fits ? -EFAULT : -EINVAL;
      break;
    }
    ++count;
  }
  sys::call(SYS_lseek, fd, position, SEEK_SET);
  return static_cast<long>(count * sizeof(DirectoryEntry));
}

long list_descriptors(const Call& call) {
  auto* entries = call.arg<std::byte*>(1);
  const size_t size = call.arg<unsigned>(2);
  auto& listed = this_fiber().side().scratch.as<std::array<std::byte, sizeof(SideArea::scratch)>>();
  long kept = 0;
  while (kept == 0) {
    const long got =
        sys::call(call.number(), call.arg(0), listed.data(), std::min(size, listed.size()));
    if (got <= 0) return got;
    for (long at = 0; at < got;) {
      const auto& entry = *reinterpret_cast<const DirectoryEntry*>(&listed[at]);
      at += entry.size;
      std::string_view name(entry.type_and_name);
      name.remove_prefix(has_type_first(call) ? 1 : 0);
      const int64_t number = take_number(name);
      if (number >= 0 && files::is_hidden(static_cast<int>(number))) continue;
      if (!copy_user(entries + kept, &entry, entry.size)) return -EFAULT;
      kept += entry.size;
    }
  }
  return kept;
}

}  // namespace

long shim_getdents(Call& call) {
  switch (proc::identify(call.arg<int>(0))) {
    case proc::Directory::threads: return list_threads(call);
    case proc::Directory::descriptors: return list_descriptors(call);
    default: return pass(call);
  }
}

}  // namespace weft
