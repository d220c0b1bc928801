#include "core/threads/machines.h"

#include <algorithm>
#include <climits>
#include <memory>

#include "core/arch/x86_64/start_thread.h"
#include "core/base/hash.h"
#include "core/config/settings.h"
#include "core/resources/mappings.h"
#include "core/threads/kick.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft {

// sysmon may be waiting for the lock while its holder waits for sysmon to answer a broadcast.
void MachineList::lock() {
  spin_until([this] {
    answer_broadcast(this_machine());
    return lock_.try_lock();
  });
}

Machine* MachineList::make_record() {
  auto* stacks =
      static_cast<Machine::Stacks*>(mappings::make(sizeof(Machine::Stacks) + sizeof(Machine)));
  if (stacks == nullptr) return nullptr;
  // gdb's gcore leaves out the rest of a mapping at a guard marker, so those are only for a crowd.
  constexpr uint32_t kCrowd = 512;
  for (const auto* guard : {&stacks->first_guard, &stacks->second_guard}) {
    peak() < kCrowd ? sys::call(SYS_mprotect, guard, sizeof *guard, PROT_NONE)
                    : sys::make_guard(sys::word(guard), sizeof *guard);
  }
  auto* machine = std::construct_at(reinterpret_cast<Machine*>(stacks + 1));
  machine->random.seed(settings.chaos + scramble(peak()));
  machine->thread.next_ = first_.load(relaxed);
  first_.store(machine, release);
  return machine;
}

// A retired thread is off its stack once the kernel has cleared its tid.
Machine* MachineList::reuse_record() {
  lock_.assert_held();
  Machine* machine = retired_.front();
  if (machine == nullptr || machine->tid() != 0) return make_record();
  retired_.remove(*machine);
  machine->call.renew();
  machine->cpu_account.renew();
  machine->idle = {};
  machine->mailbox.set_dismissed(false);
  machine->thread.kernel_state_ = 0;
  machine->guest = {};
  machine->expects_tracer = false;
  machine->own_writes = {};
  return machine;
}

void MachineList::count_in(Machine& machine) {
  machine.thread.alive_.store(true, relaxed);
  peak_.store(std::max(peak(), ++count_), relaxed);
}

Machine* MachineList::adopt_first_thread(void (*body)(Machine&)) {
  body_ = body;
  Machine* machine = make_record();
  if (machine == nullptr) return nullptr;
  machine->thread.role_ = Role::home;
  machine->thread.tid_ = fibers.pid();
  count_in(*machine);
  return machine;
}

void MachineList::decide(Admission admission) {
  admission_.store(admission);
  wake_word_sleepers(&admission_, INT_MAX);
}

void MachineList::admit() { decide(Admission::granted); }

void MachineList::turn_away() {
  decide(Admission::refused);
  for (const Machine& machine : *this) {
    spin_until([&] { return machine.tid() == 0 || machine.tid() == fibers.pid(); });
  }
}

void MachineList::thread_main(Machine* machine) {
  while (machines.admission_.load() == Admission::pending) {
    sleep_on_word(&machines.admission_, static_cast<uint32_t>(Admission::pending));
  }
  if (machines.admission_.load() == Admission::refused) sys::call(SYS_exit, 0);
  machine->running.begin();
  machines.body_(*machine);
}

Machine* MachineList::start(Role role, long unshared) {
  const Locked locked(*this);
  Machine* machine = role == Role::worker && is_dismissing_helpers() ? nullptr : reuse_record();
  if (machine == nullptr) return nullptr;
  machine->thread.role_ = role;
  clone_args args{};
  args.flags = kCloneFlags & ~unshared;
  args.parent_tid = args.child_tid = sys::word(&machine->thread.tid_);
  args.tls = machine->anchor.own_thread_pointer();
  const sys::SignalsBlocked until_it_has_a_signal_stack;
  if (start_by_clone(args, prepare_stack(machine->stacks().own.end(), thread_main, machine)) < 0) {
    retired_.push_front(*machine);
    return nullptr;
  }
  count_in(*machine);
  return machine;
}

void MachineList::wait_until_ended_ones_are_gone() {
  for (Machine& ended : *this) {
    const int32_t tid = std::atomic_ref(ended.thread.last_tid_).exchange(0);
    const auto has_it_now = [tid](const Machine& machine) { return machine.tid() == tid; };
    spin_until([&] {
      return tid == 0 || sys::call(SYS_tgkill, fibers.pid(), tid, 0) != 0 || any_alive(has_it_now);
    });
  }
}

void MachineList::retire(Machine& machine) {
  {
    const Locked locked(*this);
    machine.thread.alive_.store(false, relaxed);
    --count_;
    // The kernel never clears the first thread's `tid`, so its record would hold up all the others.
    if (machine.tid() != fibers.pid()) {
      std::atomic_ref(machine.thread.last_tid_).store(machine.tid());
      retired_.push_back(machine);
    }
  }
  sysmon::notice_garbage();
  const sys::SignalsBlocked for_good;
  sys::call(SYS_exit, 0);
  __builtin_unreachable();
}

void MachineList::broadcast(void (*function)()) {
  const Locked locked(*this);
  broadcast_.store(function);
  for (Machine& machine : *this) {
    if (!machine.thread.is_alive() || &machine == &this_machine()) continue;
    machine.thread.broadcast_due_.store(true);
    kick(machine);
    if (machine.role() == Role::monitor) machine.sleeper.wake();  // if it is not on duty yet
  }
  sysmon::wake();  // it takes no signals
  for (const Machine& machine : *this) {
    spin_until([&] { return !machine.thread.broadcast_due_.load(acquire); });
  }
}

void MachineList::answer_broadcast(Machine& machine) {
  std::atomic<bool>& due = machine.thread.broadcast_due_;
  if (!due.load(acquire)) return;
  const sys::SignalsBlocked so_that_it_runs_once;
  if (due.load(acquire)) broadcast_.load()();
  due.store(false, release);
}

void MachineList::trim() {
  const Locked locked(*this);
  for (Machine* machine = retired_.front(); machine != nullptr;
       machine = retired_.after(*machine)) {
    if (machine->tid() == 0) sys::discard(&machine->stacks(), sizeof(Machine::Stacks));
  }
}

}  // namespace weft
