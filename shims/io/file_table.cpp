#include "shims/io/file_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <algorithm>

#include "core/base/text.h"
#include "core/resources/own_descriptors.h"
#include "core/resources/pool.h"
#include "shims/io/files.h"
#include "shims/task/task.h"

namespace weft::files {
namespace {

// A slot holds 0, a record with one reference, or one of these tags.
using Slot = std::atomic<uintptr_t>;
constexpr uintptr_t kClosing = 1;  // on the address of the fiber that is closing the number
constexpr uintptr_t kHidden = 2;   // on a record, with no reference
constexpr uintptr_t kTags = kClosing | kHidden;

// Calls on numbers beyond these 16 million go to the kernel.
constexpr unsigned kSlotsPerChunk = 4096;
constexpr unsigned kChunks = 4096;

constinit std::array<std::atomic<Slot*>, kChunks> chunks{};
constinit std::atomic<unsigned> chunks_used{0};  // no later chunk is mapped; grows under pool_lock

constinit SpinLock<Rank::file_records> pool_lock;
constinit Pool<OpenFile> records;

constinit SpinLock<Rank::hidden_files>
    hidden_lock;  // held while a hidden number comes, moves or goes

OpenFile* record_in(uintptr_t entry) { return reinterpret_cast<OpenFile*>(entry & ~kTags); }
uintptr_t entry_for(const void* address, uintptr_t tag = 0) { return sys::word(address) | tag; }

Slot* existing_slot(unsigned fd) {
  if (fd >= kChunks * kSlotsPerChunk) return nullptr;
  Slot* chunk = chunks[fd / kSlotsPerChunk].load(acquire);
  return chunk == nullptr ? nullptr : chunk + fd % kSlotsPerChunk;
}

[[gnu::noinline]] Slot* map_slot(unsigned fd) {
  const unsigned index = fd / kSlotsPerChunk;
  if (index >= kChunks) return nullptr;
  const Locked locked(pool_lock);
  if (chunks[index].load(relaxed) == nullptr) {
    chunks_used = std::max(chunks_used.load(relaxed), index + 1);
    chunks[index] = static_cast<Slot*>(mappings::make(kSlotsPerChunk * sizeof(Slot)));
  }
  return existing_slot(fd);
}

// Null also for a fiber whose numbers are not the process's.
Slot* slot_for(int fd) {
  if (this_task().io.has_own_files()) return nullptr;
  Slot* slot = existing_slot(fd);
  return slot != nullptr ? slot : map_slot(fd);
}

// Calls `visit(fd, entry)` for each slot in the range that is not empty, until it returns true.
template <class Visit>
long find_slot(unsigned first, unsigned last, Visit visit) {
  for (unsigned fd = first; fd <= last && fd < chunks_used * kSlotsPerChunk; ++fd) {
    const Slot* slot = existing_slot(fd);
    if (slot == nullptr) {
      fd |= kSlotsPerChunk - 1;
    } else if (const uintptr_t entry = slot->load(); entry != 0 && visit(fd, entry)) {
      return fd;
    }
  }
  return -1;
}

// Comes with the table's reference. Null without memory.
OpenFile* new_record(int fd, FileKind kind = FileKind::unknown, bool nonblocking = false,
                     uint64_t generation = 0) {
  pool_lock.lock();
  OpenFile* file = records.take();
  pool_lock.unlock();
  if (file == nullptr) return nullptr;
  file->kind.store(kind, relaxed);
  file->mode.renew(nonblocking, generation);
  file->registration.renew();
  file->hints.renew();
  file->waiters.renew();
  file->usage.renew(fd);
  return file;
}

[[gnu::noinline]] void recycle(OpenFile& file) {
  if (file.usage.has_moved()) {
    const Locked locked(hidden_lock);
    if (const int fd = file.number(); fd >= 0) {
      if (file.registration.events() != 0) netpoll::unwatch(fd);
      sys::call(SYS_close, fd);
      uintptr_t entry = entry_for(&file, kHidden);
      existing_slot(fd)->compare_exchange_strong(entry, 0);
    }
  }
  const Locked locked(pool_lock);
  records.recycle(file);
}

void let_go(OpenFile& file, bool pinned = false) {
  if (file.usage.let_go(pinned)) recycle(file);
}

// False without memory.
[[gnu::noinline]] bool fill(Slot& slot, int fd) {
  OpenFile* file = new_record(fd);
  if (file == nullptr) return false;
  uintptr_t empty = 0;
  if (!slot.compare_exchange_strong(empty, entry_for(file))) let_go(*file);
  return true;
}

// Changes the file's number, and takes its registration along. If that fails, the waiters look
// again.
void renumber(OpenFile& file, int number) {
  {
    const Locked locked(file.setup_lock);
    const int before = file.usage.renumber(number);
    const uint32_t events = file.registration.events();
    if (events == 0) return;
    netpoll::unwatch(before);
    if (file.registration.watch(number, events, file)) return;
    file.registration.clear();
  }
  file.waiters.announce(kInput);
  file.waiters.announce(kOutput);
}

// Gives the file's users a new, hidden number; if there is none to be had, they fail with EBADF.
void move_to_duplicate(OpenFile& file) {
  hidden_lock.assert_held();
  long to = duplicate_high(file.number());
  if (Slot* slot = slot_for(to)) {
    slot->store(entry_for(&file, kHidden));
  } else {
    if (to >= 0) sys::call(SYS_close, to);
    to = -1;
  }

  renumber(file, to);
  spin_until([&] { return !file.usage.is_pinned(); });
}

// The record has left its slot, and the kernel is about to close its number.
void retire(OpenFile& file) {
  // A user that has yet to classify the file may turn out to need it.
  spin_until([&] { return !file.usage.is_pinned() || is_watchable(file.kind); });
  if (is_watchable(file.kind) && file.usage.has_callers()) {
    const Locked locked(hidden_lock);
    move_to_duplicate(file);
  } else if (file.registration.events() != 0 && !file.mode.is_exact() && may_intervene()) {
    netpoll::unwatch(file.number());  // a copy elsewhere would keep the registration alive
  }
  let_go(file);
}

}  // namespace

FileUse::FileUse(int fd) {
  Slot* slot = slot_for(fd);
  while (slot != nullptr) {
    const uintptr_t entry = slot->load(acquire);
    if ((entry & kTags) != 0 || (entry == 0 && !fill(*slot, fd))) break;
    if (entry == 0 || !record_in(entry)->usage.try_hold()) continue;
    file_ = record_in(entry);
    pinned_ = true;
    if (slot->load() == entry) break;
    drop();
  }
  if (file_ == nullptr || file_->kind.load(relaxed) == FileKind::unknown) [[unlikely]] {
    hidden_ = file_ == nullptr ? is_hidden(fd) : own::contains(fd);
    if (hidden_) drop();
  }
}

int FileUse::number() {
  if (!pinned_) file_->usage.pin();
  pinned_ = true;
  return file_->number();
}

void FileUse::unpin() {
  if (pinned_) file_->usage.unpin();
  pinned_ = false;
}

void FileUse::drop() {
  if (file_ != nullptr) let_go(*file_, pinned_);
  file_ = nullptr;
  pinned_ = false;
}

// The tag keeps a new record from being made for the file that is going.
Closing::Closing(int fd) : slot_(slot_for(fd)) {
  if (slot_ == nullptr) return;
  const uintptr_t entry = slot_->exchange(entry_for(&this_fiber(), kClosing));
  if (entry == 0 || (entry & kTags) != 0) return;
  peer_ = record_in(entry)->peer();
  retire(*record_in(entry));
}

Closing::~Closing() {
  uintptr_t mine = entry_for(&this_fiber(), kClosing);
  if (slot_ != nullptr) slot_->compare_exchange_strong(mine, 0);
  if (peer_ != nullptr) peer_->wake_directly();
}

OpenFile* add_created(int fd, FileKind kind, bool nonblocking, uint64_t generation) {
  Slot* slot = slot_for(fd);
  if (slot == nullptr) return nullptr;
  OpenFile* file = new_record(fd, kind, nonblocking, generation);
  const uintptr_t stale = slot->exchange(entry_for(file));
  if (stale != 0 && (stale & kTags) == 0) let_go(*record_in(stale));
  return file;
}

bool is_unknown(int fd) {
  const Slot* slot = existing_slot(fd);
  return slot != nullptr && slot->load(relaxed) == 0 && !own::contains(fd);
}

long first_in_use(unsigned first, unsigned last) {
  long found = own::first_from(first);
  if (found > last) found = -1;
  if (this_task().io.has_own_files()) return found;
  const long in_table = find_slot(first, found < 0 ? last : found,
                                  [](int, uintptr_t entry) { return (entry & kClosing) == 0; });
  return in_table < 0 ? found : in_table;
}

// In that folder, a descriptor's position is its number, after the two for `.` and `..`.
bool program_has_any_from(int first) {
  const long folder = sys::call(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return true;
  sys::call(SYS_lseek, folder, first + 2, SEEK_SET);
  bool has_any = false;
  alignas(dirent64) std::array<char, 1024> listed;
  for (long size = 0;
       !has_any && (size = sys::call(SYS_getdents64, folder, listed.data(), listed.size())) > 0;) {
    for (long at = 0; at < size && !has_any;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(&listed[at]);
      at += entry.d_reclen;
      std::string_view name = entry.d_name;
      has_any = !is_hidden(static_cast<int>(take_number(name)));
    }
  }
  sys::call(SYS_close, folder);
  return has_any;
}

long vacate(int fd) {
  if (own::contains(fd)) return this_task().io.has_own_files() ? -EBUSY : own::vacate(fd);
  const Locked locked(hidden_lock);
  const uintptr_t entry = existing_slot(fd)->load();
  if ((entry & kHidden) == 0) return -EBUSY;  // it has just gone; see dup(2) for this race
  move_to_duplicate(*record_in(entry));
  existing_slot(fd)->store(0);
  return 0;
}

bool is_hidden(int fd) {
  if (own::contains(fd)) return true;
  const Slot* slot = existing_slot(fd);
  if (slot == nullptr || (slot->load() & kHidden) == 0 || this_task().io.has_own_files())
    return false;
  const Locked locked(hidden_lock);  // recycle() clears the tag only after the number is free
  return (slot->load() & kHidden) != 0;
}

void forget(int fd) { const Closing closing(fd); }

void leave_table() {
  this_task().io.set_own_files(true);
  before_fork();
}

void close_hidden_in_child() {
  find_slot(0, ~0U, [](int fd, uintptr_t entry) {
    if ((entry & kHidden) != 0) sys::call(SYS_close, fd);
    return false;
  });
}

}  // namespace weft::files
