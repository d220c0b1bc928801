// The first thread: weft takes the process over, or stands aside for good.
#include <dlfcn.h>
#include <sys/rseq.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/arch/x86_64/context.h"
#include "core/config/settings.h"
#include "core/config/usable_cpus.h"
#include "core/model/above.h"
#include "core/sched/switch.h"
#include "interpose/arch/x86_64/gate.h"
#include "interpose/exports/door.h"
#include "interpose/libc/libc.h"
#include "interpose/load/load.h"
#include "interpose/load/obstacles.h"
#include "interpose/patch/patch.h"
#include "interpose/trap/trap.h"
#include "shims/futex/futex.h"
#include "shims/io/files.h"
#include "shims/memory/stacks.h"
#include "shims/process/exec.h"
#include "shims/process/fork.h"
#include "shims/report/report.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/kernel_queue.h"
#include "shims/thread/credentials.h"
#include "shims/thread/lifetime.h"
#include "shims/thread/thread_state.h"

namespace weft {

// glibc 2.35 and later register an rseq area for each thread.
[[gnu::weak, gnu::visibility("default")]] extern const ptrdiff_t rseq_offset asm("__rseq_offset");
[[gnu::weak, gnu::visibility("default")]] extern const unsigned rseq_size asm("__rseq_size");

namespace {

// Writable: the child of a signal handler may return into an export that is about to store at GS.
constinit MachineHeader bypass{.libc_gate = weft_bypass_gate, .inline_gate = weft_bypass_gate};
constinit long first_pid = 0;
constinit uintptr_t syscall_function = 0;

[[gnu::constructor]] void note_first_pid() { first_pid = sys::call(SYS_getpid); }

uint32_t choose_procs() {
  if (settings.procs != 0) return settings.procs;
  if (settings.chaos < 0) return usable_cpus();
  return 1 + (static_cast<uint64_t>(settings.chaos) * 0x9e3779b97f4a7c15U >> 32) % 8;
}

void use_vdso_clock() {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (void* function = vdso != nullptr ? dlsym(vdso, "__vdso_clock_gettime") : nullptr) {
    read_clock = reinterpret_cast<decltype(read_clock)>(function);
  }
}

// The kernel's area belongs to a kernel thread. Once it is gone, glibc registers no more of them.
rseq* registered_rseq() {
  if (&rseq_size == nullptr || rseq_size == 0) return nullptr;
  auto* area = reinterpret_cast<rseq*>(thread_pointer() + rseq_offset);
  return static_cast<int32_t>(area->cpu_id) < 0 ? nullptr : area;
}

bool change_rseq(rseq* area, int flags) {
  return area == nullptr ||
         sys::call(SYS_rseq, area, std::max(rseq_size, 32U), flags, RSEQ_SIG) == 0;
}

void after_fork(bool in_child) {
  patch::resume();
  if (!in_child) return;
  report::state = report::State::dormant;
  report::begin(nullptr);
}

void connect_layers() {
  hooks = {.machine_started = arm_machine,
           .fiber_started = [](Fiber& fiber) { weft_resume(fiber.frame); },
           .fiber_ended = announce_exit,
           .signals_arrived = signals::route,
           .trim = stacks::trim,
           .name_of = [](Fiber& fiber) { return std::string_view(task_of(fiber).name.data()); },
           .describe_error = strerrordesc_np,
           .libc_gate = weft_libc_gate,
           .inline_gate = weft_inline_gate};
  process_hooks = {&bypass, patch::pause, after_fork};
  forbid_patching = patch::forbid;
  warn_of_filter = [] {
    say("a seccomp filter on all threads may forbid system calls that weft cannot do without");
  };
  syscall_function = reinterpret_cast<uintptr_t>(dlvsym(RTLD_NEXT, "syscall", "GLIBC_2.2.5"));
  is_libc_wrapper = [](uintptr_t address) {
    constexpr uintptr_t kSizeOfSyscallFunction = 64;
    return patch::in_libc(address) && address - syscall_function > kSizeOfSyscallFunction;
  };
}

// Every step that can fail. None changes what the program can see. On success, all signals are
// blocked, and `mask` is what the program had.
const char* prepare(SignalSet& mask) {
  if (const char* obstacle = find_obstacle()) return obstacle;
  if (!trap_system_calls(false)) return "the kernel has no Syscall User Dispatch (Linux 5.11)";
  if (const char* problem = patch::prepare()) return problem;
  if (!shared_memory::scan()) return "/proc/self/maps cannot be read";
  if (!futex::reset()) return "out of memory";
  set_machine_base(&bypass);
  gs_is_valid = true;
  if (const char* problem = prepare_exports()) return problem;
  rseq* const area = registered_rseq();
  if (!change_rseq(area, RSEQ_FLAG_UNREGISTER)) return "the kernel refuses to unregister rseq";
  use_vdso_clock();
  connect_layers();
  const SignalSet all = ~0UL;
  sys::call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof all);
  const char* problem = prepare_scheduler(choose_procs());
  if (problem != nullptr) {
    set_machine_base(&bypass);
    change_rseq(area, 0);
    signals::set_kernel_mask(SIG_SETMASK, mask);
  }
  return problem;
}

void take_over(SignalSet mask) {
  Fiber& main = *fibers.main();
  adopt_main_thread(main, mask, reinterpret_cast<uint32_t*>(&own_tid()));
  task_of(main).cancel_requested = true;  // it may have cancelled itself already
  files::reset();
  stacks::reset();
  exec::reset();
  signals::start_routing();
  signals::adopt_actions(on_signal, weft_signal_return);
  signals::adopt_pending(main);
  report::state = report::State::active;
  start_scheduler();
  leave_weft(main);
}

void stand_aside(const char* reason, bool asked_to) {
  report::state = report::State::aside;
  report::reason = reason;
  // Now, as Go ends a process without running its destructors.
  report::write_stats(report::Chance::not_last);
  if (settings.strict && !asked_to) {
    stop_with("WEFT_STRICT is set, and weft would stand aside: ", reason);
  }
  if (settings.verbose) say("standing aside: ", reason);
}

}  // namespace

bool can_decide_now() {
  constexpr size_t kRoom = 8 << 20;  // about what activation maps, and a default stack
  if (report::state != report::State::dormant) return true;
  void* room = sys::map(kRoom);
  if (room != nullptr) sys::unmap(room, kRoom);
  return room != nullptr;
}

void thread_is_coming() {
  if (report::state != report::State::dormant) return;
  ensure_configured();
  // Set first: threads that weft does not know of may come here at the same time.
  report::state = report::State::aside;
  const int saved_errno = errno;
  SignalSet mask = 0;
  if (!executable_is_selected()) {
    stand_aside("WEFT_ONLY does not name this executable", true);
  } else if (const char* forbidden = filters::so_far().reason) {
    stand_aside(forbidden, false);  // before any system call
  } else if (!settings.children && first_pid != 0 && first_pid != sys::call(SYS_getpid)) {
    stand_aside("this is a child process, and WEFT_CHILDREN is off", true);
  } else if (const char* reason = prepare(mask)) {
    stand_aside(reason, false);
  } else {
    Text<64> summary;
    summary << processors.size() << " Ps, in process " << fibers.pid();
    if (settings.verbose) say("running threads as fibers on ", summary.view());
    take_over(mask);
  }
  errno = saved_errno;
}

}  // namespace weft
