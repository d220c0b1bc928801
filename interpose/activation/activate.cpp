#include "interpose/activation/activate.h"

#include <cerrno>

#include <sys/prctl.h>

#include "core/base/hash.h"
#include "core/base/lasting.h"
#include "core/config/settings.h"
#include "core/config/usable_cpus.h"
#include "core/monitor/start.h"
#include "core/observe/stats.h"
#include "core/resources/own_descriptors.h"
#include "interpose/activation/program_rseq.h"
#include "interpose/activation/reset.h"
#include "interpose/arch/x86_64/gate.h"
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/libc/cond_flags.h"
#include "interpose/libc/divert.h"
#include "interpose/libc/former_ids.h"
#include "interpose/libc/libc.h"
#include "interpose/libc/owner_field.h"
#include "interpose/load/load.h"
#include "interpose/load/obstacles.h"
#include "interpose/objects/objects.h"
#include "interpose/patch/patch.h"
#include "interpose/trap/trap.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/memory/locking.h"
#include "shims/memory/shared_memory.h"
#include "shims/memory/stacks.h"
#include "shims/procfs/live_files.h"
#include "shims/report/report.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/delivery.h"
#include "shims/thread/earlier_state.h"
#include "shims/thread/lifetime.h"
#include "shims/wait/wait_table.h"

namespace weft {

WEFT_EXPORT(int, pthread_cond_signal, (pthread_cond_t*));
WEFT_EXPORT(int, pthread_cond_broadcast, (pthread_cond_t*));
WEFT_EXPORT(int, pthread_cancel, (pthread_t));

namespace {

WEFT_LASTING bool wakers_are_diverted = false;  // a forked child inherits the patches

uint32_t choose_procs() {
  if (settings.procs != 0) return settings.procs;
  if (settings.chaos < 0) return usable_cpus();
  return 1 + (scramble(settings.chaos) >> 32) % 8;
}

// The vDSO reads the processor's counter, which a program may forbid itself.
void use_vdso_clock() {
  int counter = PR_TSC_ENABLE;
  sys::call(SYS_prctl, PR_GET_TSC, &counter);
  if (counter != PR_TSC_ENABLE) return;
  if (const uintptr_t function = patch::find_in_vdso("__vdso_clock_gettime")) {
    read_clock_quickly = reinterpret_cast<ClockReader>(function);
    clock_code = patch::vdso_code();
  }
}

void forget_anchor() { *anchor_word_in(thread_pointer()) = &no_fiber_anchor; }

// Only these can end an exported wait.
bool divert_wakers() {
  wakers_are_diverted = wakers_are_diverted || locks_are_wrapped ||
                        (divert(libc.pthread_cond_signal, weft_export_pthread_cond_signal) &&
                         divert(libc.pthread_cond_broadcast, weft_export_pthread_cond_broadcast) &&
                         divert(libc.pthread_cancel, weft_export_pthread_cancel));
  return wakers_are_diverted;
}

// Every step that can fail. None changes what the program can see. On success, all signals are
// blocked, and `mask` is what the program had.
const char* prepare(SignalSet& mask) {
  if (const char* obstacle = find_obstacle()) return obstacle;
  if (program_rseq::is_used()) return kOwnRseq;
  if (!trap_system_calls(false)) return "the kernel has no Syscall User Dispatch (Linux 5.11)";
  forget_anchor();
  if (!reset_all_state()) return "out of memory";
  if (has_locked_memory()) expect_locked_memory();
  if (!wait_table::prepare()) return "out of memory";
  if (!is_traced()) patch::open_memory();
  if (const char* problem = vectors::probe()) return problem;
  if (const char* problem = patch::prepare({weft_libc_gate, weft_inline_gate, weft_spin_gate})) {
    return problem;
  }
  if (!shared_memory::scan()) return "/proc/self/maps cannot be read";
  if (!CondFlags::learn_layout()) return "glibc's condition variables have an unknown layout";
  survey_libc();
  if (!divert_wakers()) return "glibc's functions cannot be diverted";
  if (!program_rseq::suspend()) return "the kernel refuses to unregister rseq";
  use_vdso_clock();
  const SignalSet all = ~0UL;
  sys::call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof all);
  const char* problem = prepare_scheduler(choose_procs());
  if (problem != nullptr) {
    program_rseq::resume();
    sys::set_signal_mask(SIG_SETMASK, mask);
  }
  return problem;
}

void take_over(SignalSet mask, Nanos earlier_cpu_time) {
  Fiber& main = this_fiber();
  main.cpu_time = earlier_cpu_time;
  if (!stats::has_been_active()) report::forget_withdrawals();
  stats::begin_activation();
  adopt_main_thread(main, reinterpret_cast<uint32_t*>(&own_tid()));
  owner_field = {};
  program_rseq::end_for_good();
  stacks::prepare();
  signals::take_over(main, mask, on_signal, weft_signal_return);

  report::state = report::State::active;
  start_scheduler();
  if (locks_are_wrapped) stats::count_hindrance(stats::Hindrance::wrapped_locks);
  if (!this_machine().sequences_are_registered) stats::count_hindrance(stats::Hindrance::no_rseq);
  // This may unblock signals, so the Ms must be ready for them.
  adopt_earlier_state(main, mask, proc::adopt_if_live);
  main.enter_program();
  weft_attend_from_export();
}

bool is_dormant() { return report::state == report::State::dormant && libc_is_glibc(); }

}  // namespace

bool can_activate_now() {
  constexpr size_t kRoom = 8 << 20;  // about what activation maps, and a default stack
  if (!is_dormant()) return false;
  // EAGAIN is the limit on locked memory, which weft's own mappings stay out of.
  const long room = sys::call(SYS_mmap, 0, kRoom, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (!sys::failed(room)) sys::call(SYS_munmap, room, kRoom);
  return room != -ENOMEM;
}

void thread_is_coming() {
  if (!is_dormant()) return;
  const Nanos earlier_cpu_time = own_earlier_cpu_time();
  // In a child that was forked while FS was moved, the word still names a fiber of the parent.
  // After a withdrawal it leads to the thread's earlier time, which counts if weft now stands
  // aside.
  if (earlier_cpu_time == 0) forget_anchor();
  ensure_configured();
  if (settings.disable) return;
  // Set first: threads that weft does not know of may come here at the same time.
  report::state = report::State::aside;
  const int saved_errno = errno;
  SignalSet mask = 0;
  if (!executable_is_selected()) {
    stand_aside("WEFT_ONLY does not name this executable", true);
  } else if (const char* forbidden = filters::so_far().against_starting) {
    stand_aside(forbidden, false);  // before any system call
  } else if (!settings.children && is_forked_child()) {
    stand_aside("this is a child process, and WEFT_CHILDREN is off", true);
  } else if (const char* reason = prepare(mask)) {
    own::close_all();
    stand_aside(reason, false);
  } else {
    Text<64> summary;
    summary << processors.size() << " Ps, in process " << fibers.pid();
    if (settings.verbose) say("running threads as fibers on ", summary.view());
    take_over(mask, earlier_cpu_time);
  }
  errno = saved_errno;
}

}  // namespace weft
