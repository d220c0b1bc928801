#include "interpose/arch/x86_64/rewrite/write.h"

#include <linux/futex.h>
#include <linux/membarrier.h>

#include <cerrno>

#include <algorithm>
#include <atomic>
#include "core/base/spin_lock.h"
#include "core/base/sys.h"

namespace weft::patch {
namespace {

// A mapping that was ever writable in part stays split in /proc/self/maps, because the kernel has
// charged for that part. So a mapping changes as a whole, unless the charge would be too large.
constexpr size_t kLargestWholeMapping = 16 << 20;

constexpr uint8_t kHalt = 0xf4;  // a program may not run it

constinit std::atomic<uintptr_t> being_replaced{0};

// Asks the kernel to OR zero into a word of the page.
bool is_writable(uintptr_t page) {
  uint32_t no_waiters = 0;
  return !sys::failed(sys::call(SYS_futex, &no_waiters, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                                FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)));
}

// False once the program has given some of the pages a protection of their own. Growing in place
// over the main stack always fails, but with EFAULT if the pages span several mappings.
bool is_one_mapping(Range pages) {
  constexpr uintptr_t kAboveStack = (1UL << 47) - kPageSize;
  return sys::call(SYS_mremap, pages.begin, pages.size(), kAboveStack - pages.begin, 0) == -ENOMEM;
}

bool protect(Range pages, int protection) {
  return sys::call(SYS_mprotect, pages.begin, pages.size(), protection) == 0;
}

void store_head(uintptr_t address, uint8_t first, uint8_t second) {
  const uint16_t head = first | second << 8;
  asm volatile("movw %w0, (%1)" : : "r"(head), "r"(address) : "memory");
}

}  // namespace

bool register_core_sync() {
  return sys::call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0;
}

bool sync_cores() {
  return sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0;
}

Writer::Writer(Range mapping, Range part) {
  Range pages = part.pages();
  for (uintptr_t page = pages.begin; page < pages.end; page += kPageSize) {
    if (is_writable(page)) return;
  }
  // The kernel may be built to refuse such writes. This one changes nothing.
  memory_ = descriptors_[Own::memory];
  const auto first = peek<uint8_t>(part.begin);
  if (memory_ >= 0 && write(part.begin, {&first, 1})) return;

  memory_ = -1;
  if (mapping.size() <= kLargestWholeMapping && is_one_mapping(mapping.pages())) {
    pages = mapping.pages();
  }
  if (protect(pages, PROT_READ | PROT_WRITE | PROT_EXEC)) pages_ = pages;
}

Writer::~Writer() {
  if (!pages_.empty()) protect(pages_, PROT_READ | PROT_EXEC);
}

bool Writer::write(uintptr_t address, std::span<const uint8_t> bytes) const {
  if (memory_ >= 0)
    return own::write(memory_, bytes.data(), bytes.size(), sys::word(address)) ==
           sys::word(bytes.size());
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(address));
  return true;
}

uintptr_t address_being_replaced() { return being_replaced.load(); }

bool starts_with_jump(uintptr_t address) {
  const auto opcode = peek<uint8_t>(address);
  return opcode == kShortJump || opcode == kNearJump;
}

// A core may fetch an instruction in pieces, and need not notice another core's stores. So:
//   1. the first two bytes become `jmp .`, where arriving threads spin;   sync
//   2. the rest is written, which no thread can now be reading;           sync
//   3. the first two bytes get their final value.
// A core that is late to see step 3 spins a little longer. Through the file, the head is one byte
// that faults, and weft's handler has the thread try again.
bool Writer::replace_live(const Code& code) const {
  const uintptr_t address = code.range().begin;
  const std::span<const uint8_t> bytes = code.bytes();
  if (memory_ < 0 && !can_always_replace(address)) return false;
  const size_t head = memory_ >= 0 ? 1 : kShortJumpSize;
  const auto set_head = [&](uint8_t first, uint8_t second) {
    if (memory_ < 0) store_head(address, first, second);
    return memory_ < 0 || write(address, {&first, 1});
  };
  being_replaced.store(address);
  const bool has_begun =
      set_head(memory_ >= 0 ? kHalt : kShortJump, static_cast<uint8_t>(-kShortJumpSize));
  if (has_begun) {
    // Only a lack of memory for a copy of the next page can fail these.
    sync_cores();
    spin_until([&] { return write(address + head, bytes.subspan(head)); });
    sync_cores();
    spin_until([&] { return set_head(bytes[0], bytes[1]); });
  }
  being_replaced.store(0);
  return has_begun;
}

}  // namespace weft::patch
