// All that the lower layers need from the higher ones.
#include "core/model/above.h"

#include <cstring>

#include "interpose/arch/x86_64/gate.h"
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/arch/x86_64/interrupted.h"
#include "interpose/libc/former_ids.h"
#include "interpose/libc/libc.h"
#include "interpose/libc/owner_field.h"
#include "interpose/objects/objects.h"
#include "interpose/patch/patch.h"
#include "interpose/trap/trap.h"
#include "shims/call/above.h"
#include "shims/kernel_state/kinds.h"
#include "shims/memory/stacks.h"
#include "shims/report/report.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/signal.h"
#include "shims/thread/lifetime.h"
#include "shims/thread/outside.h"
#include "shims/wait/wait_table.h"
#include "shims/withdrawal/switch_off.h"

namespace weft::above {

// For core.

void machine_started(Machine& machine) {
  if (machine.role() != Role::monitor) arm_machine(machine);
}

void fiber_started(Fiber& fiber) { weft_resume(&fiber); }

void fiber_ended(Fiber& fiber) { announce_exit(fiber); }

// A spare's affinity is reset, and a filter need not allow that.
bool can_serve_again(uint32_t kinds) {
  return kernel_state::leaves_home_reusable(kinds) && filters::count() == 0;
}

// A worker has the process's timer slack.
bool may_be_placed(Fiber& fiber) { return task_of(fiber).identity.timer_slack() == 0; }

void signals_arrived() {
  signals::route();
  switch_off::find_leader();
}

void look_at_homes(bool for_signals) { outside::look_at_homes(for_signals); }

void look_at_own_home(Machine& home) { outside::look_at_own_home(home); }

void look_for_missed_wakes() { wait_table::wake_outdated(); }

bool trim() { return stacks::trim(); }

std::string_view name_of(Fiber& fiber) { return task_of(fiber).identity.name_as_text(); }

const char* describe_error(int error) {
  return libc_is_glibc() ? strerrordesc_np(error) : strerror(error);
}

// For the shims.

void before_fork() { patch::pause(); }

void after_fork(bool in_child) {
  patch::resume();
  if (!in_child) return;
  report::state = report::State::dormant;
  report::begin(nullptr);
}

void hold_patches() { patch::hold(); }

void release_patches() { patch::release(); }

void respect_protections() { patch::close_memory(); }

void forbid_patching() { patch::forbid(); }

void withdrawn() {
  if (threads_were_given_back()) catch_old_ids();
}

void machine_left() { trap_system_calls(false); }

int32_t* tid_in_block(uintptr_t thread_block) { return &tid_in(thread_block); }

bool may_hold_tid(uintptr_t address) {
  return patch::in_libc(address) || own_code().contains(address);
}

uintptr_t handler_return_for(uintptr_t restorer) {
  return patch::in_libc(restorer) && !this_fiber().has_foreign_block()
             ? quicker_handler_return(restorer)
             : restorer;
}

void note_told_tid(int32_t tid) { owner_field.note_told(tid); }

bool is_glibcs_own_call(uintptr_t address) {
  return patch::in_libc(address) && !is_in_general_wrapper(address);
}

}  // namespace weft::above
