#include "interpose/patch/patch.h"

#include <fcntl.h>
#include "core/base/lasting.h"
#include "core/base/spin_lock.h"
#include "interpose/arch/x86_64/rewrite/arenas.h"
#include "interpose/arch/x86_64/rewrite/divert.h"
#include "interpose/arch/x86_64/rewrite/stubs.h"
#include "interpose/arch/x86_64/rewrite/write.h"
#include "interpose/patch/counts.h"

namespace weft::patch {
namespace {

// The patcher's lock. A trap only tries it, since its call works as well without a patch.
WEFT_LASTING SpinLock<Rank::patcher> lock;
WEFT_LASTING bool forbidden = false;         // under the lock
constinit std::atomic<uint32_t> holders{0};  // each counts itself in, and then looks at the lock

// These two are written while the process has one thread.
WEFT_LASTING bool prepared = false;
WEFT_LASTING Gates gates{};

bool patch_site(uintptr_t site, SiteKind kind) {
  lock.assert_held();
  const std::optional<Segment> segment = find_segment(site);
  if (!segment) return false;
  const std::optional<Plan> plan =
      kind == SiteKind::spin ? plan_spin(*segment, site) : plan_site(*segment, site);
  if (!plan) return false;

  // A call into libc may clobber every vector register, so only the function's own are live.
  const bool only_sse = in_libc(site) && !plan->beyond_sse;
  const auto gate = only_sse ? gates.from_libc : gates.from_elsewhere;
  const uintptr_t stub =
      stub_for(*segment, *plan, sys::word(plan->spin != Spin::none ? gates.from_spin : gate));
  if (stub == 0) return false;

  const Range overwritten = plan->overwritten;
  const Range first_leg = plan->hop.empty() ? overwritten : plan->hop;
  const Writer writer(segment->code, {std::min(overwritten.begin, first_leg.begin),
                                      std::max(overwritten.end, first_leg.end)});
  if (!writer || (!plan->hop.empty() && !writer.write_idle(Code::jump_over(plan->hop, stub))))
    return false;
  // No core may reach the stub or the hop with stale bytes of them in hand.
  if (!sync_cores()) return false;
  return writer.replace_live(
      Code::jump_over(overwritten, plan->hop.empty() ? stub : plan->hop.begin));
}

}  // namespace

const char* prepare(Gates chosen) {
  if (prepared) return nullptr;  // a forked child inherits all of it
  if (!open_arenas()) return "a policy forbids making memory executable";
  if (!register_core_sync()) return "membarrier is not available";
  if (const char* reason = load_decoder()) return reason;
  note_objects();
  gates = chosen;
  prepared = true;
  return nullptr;
}

bool count_trap(uintptr_t site) { return counts::add_trap(site); }

void redirect_site(uintptr_t site, SiteKind kind) {
  // Counting starts afresh unless the site itself is the obstacle. One that traps on after its
  // patch has another way in, or belongs to a library that was loaded again.
  if (!lock.try_lock()) return counts::forget_traps(site);
  // A spin may be seen again, but needs no second patch.
  if (holders.load() != 0 ||
      (prepared && !forbidden && patch_site(site, kind) && kind == SiteKind::call)) {
    counts::forget_traps(site);
  }
  lock.unlock();
}

bool is_in_counting_loop(uintptr_t address) {
  const std::optional<Segment> segment = find_segment(address);
  return segment && loop_counts_in_memory(*segment, address);
}

uintptr_t program_address(uintptr_t address) { return address_outside_stubs(address); }

bool is_start_of_detour(uintptr_t address) {
  const Slot* slot = slot_at(address);
  return slot != nullptr ? address == slot->address() : address_outside_stubs(address) != address;
}

bool leave_spin_stub(Frame& at) { return unwind_spin_stub(at); }

void* divert(void* entry, void* replacement) {
  const auto address = reinterpret_cast<uintptr_t>(entry);
  const Locked locked(lock);
  uintptr_t trampoline = find_trampoline(address);
  if (trampoline == 0 && prepared && !forbidden) {
    trampoline = divert_function(address, reinterpret_cast<uintptr_t>(replacement));
  }
  return reinterpret_cast<void*>(trampoline);
}

void pause() { lock.lock(); }

void resume() { lock.unlock(); }

void hold() {
  ++holders;
  spin_until([] { return !lock.held(); });
}

void release() { --holders; }

void open_memory() {
  if (!forbidden)
    own::adopt(Own::memory, sys::call(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC));
}

void close_memory() {
  const Locked locked(lock);
  own::close(Own::memory);
}

bool is_fault_of_patch(uintptr_t address) {
  if (address == address_being_replaced()) return true;
  for (const Slot* slot = next_slot(nullptr); slot != nullptr; slot = next_slot(slot)) {
    if (slot->origin == address) return starts_with_jump(address);
  }
  return false;
}

void forbid() {
  const Locked locked(lock);
  own::close(Own::memory);
  forbidden = true;
}

}  // namespace weft::patch
