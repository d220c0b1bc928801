#include "core/model/machine.h"

#include <linux/futex.h>
#include <linux/membarrier.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "core/arch/x86_64/start_thread.h"
#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/monitor/sysmon.h"
#include "core/sched/blocking.h"
#include "core/sched/switch.h"
#include "core/threads/kick.h"

namespace weft {

namespace {
enum Doorbell : uint32_t { kQuiet, kRung, kAsleep };

// fence_all_threads() counts itself and then reads the flag; forbid_membarrier() does the opposite.
constinit std::atomic<uint32_t> membarriers_under_way{0};
constinit std::atomic<bool> membarrier_forbidden{false};

// A core's buffered stores reach the others within microseconds, and at once if it is interrupted.
void outwait_store_buffers() {
  const timespec until = to_timespec(now() + kMillisecond);
  const uint32_t unchanging = 0;
  while (sys::call(SYS_futex, &unchanging, FUTEX_WAIT_BITSET_PRIVATE, 0, &until, nullptr, -1) ==
         -EINTR) {
  }
}
}  // namespace

bool Machine::sleep(Nanos deadline) {
  const timespec until = to_timespec(deadline);
  uint32_t quiet = kQuiet;
  doorbell.compare_exchange_strong(quiet, kAsleep);
  while (doorbell.load(acquire) == kAsleep &&
         sys::call(SYS_futex, &doorbell, FUTEX_WAIT_BITSET_PRIVATE, kAsleep,
                   deadline == kNever ? nullptr : &until, nullptr, -1) != -ETIMEDOUT) {
  }
  return doorbell.exchange(kQuiet) == kRung;
}

void Machine::ring() {
  if (doorbell.exchange(kRung) == kAsleep) sys::call(SYS_futex, &doorbell, FUTEX_WAKE_PRIVATE, 1);
}

void fence_all_threads() {
  ++membarriers_under_way;
  const bool fenced = !membarrier_forbidden.load() &&
                      sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
  --membarriers_under_way;
  if (!fenced) outwait_store_buffers();
}

void forbid_membarrier() {
  membarrier_forbidden.store(true);
  spin_until([] { return membarriers_under_way.load() == 0; });
}

namespace roster {
namespace {

constexpr size_t kStackSize = 64 << 10;
constexpr size_t kSignalStackSize = 128 << 10;  // several nested frames with AMX state

struct Roster {
  SpinLock lock;  // held while a thread starts or ends, so that run_everywhere() misses none
  std::atomic<Machine*> first{nullptr};
  List<Machine> retired;
  std::atomic<bool> closed{false};
  std::atomic<uint32_t> count{0};
  std::atomic<uint32_t> peak{0};
  std::atomic<void (*)()> errand{nullptr};
};
constinit Roster state;

// sysmon may be waiting for the lock while its holder waits for sysmon to run an errand.
class RosterLocked {
 public:
  RosterLocked() {
    spin_until([] {
      run_due_errand(this_machine());
      return state.lock.try_lock();
    });
  }
  ~RosterLocked() { state.lock.unlock(); }
  RosterLocked(const RosterLocked&) = delete;
  RosterLocked& operator=(const RosterLocked&) = delete;
};

Machine* make_record() {
  auto* memory = static_cast<std::byte*>(sys::map(kStackSize + kSignalStackSize + sizeof(Machine)));
  if (memory == nullptr) return nullptr;
  auto* machine =
      std::construct_at(reinterpret_cast<Machine*>(memory + kStackSize + kSignalStackSize));
  machine->self = machine;
  machine->libc_gate = hooks.libc_gate;
  machine->inline_gate = hooks.inline_gate;
  machine->signal_stack = {memory, kSignalStackSize};
  machine->stack = {memory + kSignalStackSize, kStackSize};
  machine->random_state = settings.chaos + state.peak.load(relaxed) * 0x9e3779b97f4a7c15U;
  machine->next_in_roster = state.first.load(relaxed);
  state.first.store(machine, release);
  return machine;
}

// A retired thread is off its stack once the kernel has cleared its tid.
Machine* reuse_record() {
  Machine* machine = state.retired.front();
  if (machine == nullptr || machine->tid.load(acquire) != 0) return make_record();
  state.retired.remove(*machine);
  // The count goes on, so that a kick() that was aimed at the last thread fails its CAS.
  machine->status.store((machine->status.load() / kOneCall + 1) * kOneCall);
  machine->dismissed.store(false, relaxed);
  machine->cpu_time_charged = 0;
  machine->x87_status = 0;
  machine->has_reported = machine->has_children = machine->only_pinned = false;
  machine->unblocked_signals = 0;
  return machine;
}

void enrol(Machine& machine) {
  machine.alive.store(true, relaxed);
  state.peak.store(std::max(state.peak.load(relaxed), ++state.count), relaxed);
}

void thread_main(Machine* machine) {
  set_machine_base(machine);
  asm volatile("fninit");
  run_machine(*machine);
}

}  // namespace

void reset() {
  std::construct_at(&state);
  membarriers_under_way = 0;
}

Machine* adopt_caller(Role role) {
  Machine* machine = make_record();
  if (machine == nullptr) return nullptr;
  machine->role = role;
  machine->tid.store(static_cast<int32_t>(sys::call(SYS_gettid)), relaxed);
  enrol(*machine);
  set_machine_base(machine);
  return machine;
}

Machine* start(Role role) {
  const RosterLocked locked;
  Machine* machine = is_closed() ? nullptr : reuse_record();
  if (machine == nullptr) return nullptr;
  machine->role = role;
  std::byte* stack = prepare_stack(std::to_address(machine->stack.end()), thread_main, machine);
  const sys::SignalsBlocked until_it_has_a_signal_stack;
  if (weft_clone(SYS_clone, kCloneFlags, sys::word(stack), sys::word(&machine->tid),
                 sys::word(&machine->tid), 0) < 0) {
    state.retired.push_front(*machine);
    return nullptr;
  }
  enrol(*machine);
  return machine;
}

void close() {
  const RosterLocked locked;
  state.closed.store(true);
}

bool is_closed() { return state.closed.load(); }

void retire(Machine& machine) {
  {
    const RosterLocked locked;
    machine.alive.store(false, relaxed);
    --state.count;
    // The kernel never clears the first thread's `tid`, so its record would hold up all the others.
    if (machine.tid.load(relaxed) != fibers.pid()) state.retired.push_back(machine);
  }
  sysmon::notice_garbage();
  const sys::SignalsBlocked for_good;
  sys::call(SYS_exit, 0);
  __builtin_unreachable();
}

Machine* first() { return state.first.load(acquire); }

void run_everywhere(void (*errand)()) {
  const RosterLocked locked;
  state.errand.store(errand);
  for (Machine* machine = first(); machine != nullptr; machine = machine->next_in_roster) {
    if (!machine->alive.load(relaxed) || machine == &this_machine()) continue;
    machine->errand_due.store(true);
    kick(*machine);
  }
  sysmon::wake();  // it takes no signals
  for (Machine* machine = first(); machine != nullptr; machine = machine->next_in_roster) {
    spin_until([machine] { return !machine->errand_due.load(acquire); });
  }
}

void run_due_errand(Machine& machine) {
  if (!machine.errand_due.load(acquire)) return;
  const sys::SignalsBlocked so_that_it_runs_once;
  if (machine.errand_due.load(acquire)) state.errand.load()();
  machine.errand_due.store(false, release);
}

void trim() {
  const RosterLocked locked;
  for (Machine* machine = state.retired.front(); machine != nullptr;
       machine = state.retired.after(*machine)) {
    if (machine->tid.load(acquire) != 0) continue;
    sys::discard(machine->signal_stack.data(), kSignalStackSize + kStackSize);
  }
}

uint32_t count() { return state.count.load(relaxed); }
uint32_t peak() { return state.peak.load(relaxed); }

}  // namespace roster
}  // namespace weft
