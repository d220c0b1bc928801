// The stack that a handler runs on, the context that it is shown, and the ways out of it.
#include <execinfo.h>
#include <setjmp.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr size_t kStackSize = 128 << 10;
constexpr int kAutodisarm = 1U << 31;  // SS_AUTODISARM, which glibc's headers lack

thread_local char* alternate;
thread_local sigjmp_buf escape;

void use_alternate_stack(int flags = 0) {
  alternate = map_pages(kStackSize);
  const stack_t stack{alternate, flags, kStackSize};
  CHECK_EQUAL(sigaltstack(&stack, nullptr), 0);
}

stack_t current_alternate_stack() {
  stack_t stack;
  CHECK_EQUAL(sigaltstack(nullptr, &stack), 0);
  return stack;
}

bool on_alternate_stack() {
  const char* here = static_cast<char*>(__builtin_frame_address(0));
  return alternate != nullptr && here >= alternate && here < alternate + kStackSize;
}

void jump_out(int number, siginfo_t* info, void* context) {
  note(number, info, context);
  siglongjmp(escape, 1);
}

template <class Body>
void run_until_handler_jumps_out(const Body& body) {
  if (sigsetjmp(escape, 1) != 0) return;
  body();
  FAIL("no handler jumped out");
}

}  // namespace

CASE(alternate_stacks_are_per_thread) {
  use_alternate_stack();
  const auto check_stack = [](int, siginfo_t*, void* context) {
    usleep(1000);
    const stack_t off{nullptr, SS_DISABLE, 0};
    CHECK(on_alternate_stack() && current_alternate_stack().ss_flags == SS_ONSTACK);
    CHECK(static_cast<ucontext_t*>(context)->uc_stack.ss_sp == alternate);
    CHECK_FAILS(sigaltstack(&off, nullptr), EPERM);
    ++handled;
  };
  handle(SIGUSR1, check_stack, SA_ONSTACK);
  handle(SIGUSR2, [](int, siginfo_t*, void*) { CHECK(!on_alternate_stack()); });
  Threads(6, [](int) {
    CHECK_EQUAL(current_alternate_stack().ss_flags, SS_DISABLE);
    use_alternate_stack();
    for (int i = 0; i < 5; ++i) raise(SIGUSR1);
    raise(SIGUSR2);
    CHECK(current_alternate_stack().ss_sp == alternate && current_alternate_stack().ss_flags == 0);
  }).join();
  raise(SIGUSR1);
  CHECK_EQUAL(handled, 31);
}

THREAD_CASE(nested_handler_stays_on_the_alternate_stack) {
  use_alternate_stack();
  const auto nest = [](int, siginfo_t*, void*) {
    volatile const int depth = ++handled;
    CHECK(on_alternate_stack());
    if (depth < 4) raise(SIGUSR1);
    CHECK(depth <= handled && handled == 4);
  };
  handle(SIGUSR1, nest, SA_ONSTACK | SA_NODEFER);
  raise(SIGUSR1);
  CHECK_EQUAL(handled, 4);
}

THREAD_CASE(autodisarm_lasts_for_the_handler) {
  use_alternate_stack(kAutodisarm);
  const auto check_disarmed = [](int, siginfo_t*, void*) {
    CHECK(on_alternate_stack() && current_alternate_stack().ss_flags == SS_DISABLE);
    ++handled;
  };
  handle(SIGUSR1, check_disarmed, SA_ONSTACK);
  for (int i = 0; i < 2; ++i) raise(SIGUSR1);
  CHECK(handled == 2 && current_alternate_stack().ss_flags == kAutodisarm);
}

THREAD_CASE(bad_alternate_stacks_are_refused) {
  const stack_t tiny{plenty, 0, 100};
  const stack_t odd_flags{plenty, 8, kStackSize};
  CHECK_FAILS(sigaltstack(&tiny, nullptr), ENOMEM);
  CHECK_FAILS(sigaltstack(&odd_flags, nullptr), EINVAL);
}

CASE(stack_overflow_faults_in_the_guard) {
  handle(SIGSEGV, jump_out, SA_ONSTACK);
  const auto overflow = [](void*) -> void* {
    use_alternate_stack();
    pthread_attr_t attributes;
    void* low = nullptr;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    for (int round = 0; round < 2; ++round) {
      run_until_handler_jumps_out([] {
        for (;;) *static_cast<volatile char*>(alloca(256)) = 1;
      });
      const long below = static_cast<char*>(low) - static_cast<char*>(last_signal.si_addr);
      CHECK(below > 0 && below <= 4096);
    }
    return nullptr;
  };
  for (int i = 0; i < 2; ++i) join(start(overflow, 0));  // the second gets a recycled stack
}

THREAD_CASE(faults_report_their_cause) {
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) handle(number, jump_out);
  const auto check_fault = [](int number, int code, const auto& cause) {
    run_until_handler_jumps_out(cause);
    CHECK_EQUAL(last_signal.si_signo, number);
    CHECK_EQUAL(last_signal.si_code, code);
    CHECK(handled_by == gettid() && !is_blocked(number));
  };
  volatile char* forbidden = map_pages(4096, PROT_NONE);
  check_fault(SIGSEGV, SEGV_ACCERR, [&] { forbidden[5] = 1; });
  CHECK(last_signal.si_addr == forbidden + 5);
  void* beyond_the_end = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  check_fault(SIGBUS, BUS_ADRERR, [&] { (void)*static_cast<volatile char*>(beyond_the_end); });
  check_fault(SIGFPE, FPE_INTDIV, [] { asm volatile("div %0" : : "c"(0) : "rax", "rdx"); });
  check_fault(SIGILL, ILL_ILLOPN, [] { asm volatile("ud2"); });
  check_fault(SIGTRAP, SI_KERNEL, [] { asm volatile("int3"); });
}

CASE(handler_repairs_a_fault_after_sleeping) {
  handle(SIGSEGV, [](int, siginfo_t* info, void* context) {
    usleep(200);
    CHECK_EQUAL(registers_in(context)[REG_CR2], info->si_addr);
    CHECK_EQUAL(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE), 0);
    ++handled;
  });
  Threads(4, [](int index) {
    volatile char* pages = map_pages(20 * 4096, PROT_NONE);
    for (int i = 0; i < 20; ++i) pages[i * 4096] = index + i;
    for (int i = 0; i < 20; ++i) CHECK_EQUAL(pages[i * 4096], index + i);
  }).join();
  CHECK_EQUAL(handled, 80);
}

THREAD_CASE(handler_edits_registers_and_mask) {
  handle(SIGILL, [](int, siginfo_t*, void* context) {
    auto& interrupted = *static_cast<ucontext_t*>(context);
    CHECK_EQUAL(registers_in(context)[REG_RBX], 1);
    registers_in(context)[REG_RIP] += 2;
    registers_in(context)[REG_RBX] = 2;
    interrupted.uc_mcontext.fpregs->_xmm[5].element[0] += 10;
    sigaddset(&interrupted.uc_sigmask, SIGUSR2);
    sigaddset(&interrupted.uc_sigmask, SIGSYS);
    usleep(1000);
  });
  long general = 1;
  int vector = 3;
  asm volatile("movd %1, %%xmm5; ud2; movd %%xmm5, %1" : "+b"(general), "+c"(vector) : : "xmm5");
  CHECK(general == 2 && vector == 13);
  CHECK(is_blocked(SIGUSR2) && is_blocked(SIGSYS));
}

CASE(handler_edits_a_thread_that_was_spinning) {
  handle(SIGUSR1, [](int, siginfo_t*, void* context) {
    if (registers_in(context)[REG_RBX] == 0x5151515151) registers_in(context)[REG_RBX] = 0;
  });
  run_under_signals(SIGUSR1, [] {
    long spinning = 0;
    asm volatile("movabs $0x5151515151, %0; 1: test %0, %0; jnz 1b" : "=b"(spinning));
    CHECK_EQUAL(spinning, 0);
  });
}

// Reads with the instruction at `read_instruction`, and a mark in r8 while it is there.
extern "C" long marked_read(int fd, void* buffer, size_t size);
extern "C" const char read_instruction[];
asm(R"(
  .pushsection .text
  marked_read:
    .cfi_startproc
    mov $0x7171, %r8d
    mov $0, %eax
  read_instruction:
    syscall
    xor %r8d, %r8d
    ret
    .cfi_endproc
  .popsection
)");

CASE(interrupted_call_shows_its_own_instruction) {
  static std::atomic<long> offset;
  static std::atomic<long> rax;
  const auto look = [](int number, siginfo_t* info, void* context) {
    const greg_t* registers = registers_in(context);
    if (registers[REG_R8] == 0x7171) {
      offset = registers[REG_RIP] - reinterpret_cast<long>(read_instruction);
      rax = registers[REG_RAX];
    }
    note(number, info, context);
  };
  for (const int warm_up : {0, 100}) {
    for (const bool restart : {true, false}) {
      const Channel channel = make_pipe();
      offset = -100;
      handle(SIGUSR1, look, restart ? SA_RESTART : 0);
      const pthread_t reader = start([&] {
        for (int i = 0; i < warm_up; ++i) marked_read(-1, plenty, 1);
        while (marked_read(channel.in, plenty, 1) == -EINTR) continue;
      });
      while (offset != (restart ? 0 : 2) || rax != (restart ? SYS_read : -EINTR)) {
        CHECK_THAT(handled < 2000, "the handler never saw the interrupted call");
        signal_times(reader, SIGUSR1, 1);
      }
      put(channel.out);
      join(reader);
    }
  }
}

CASE(handler_jumps_out_of_a_blocked_call) {
  handle(SIGUSR1, jump_out, SA_RESTART);
  block({SIGUSR1});
  const Channel channel = make_pipe();
  run_under_signals(SIGUSR1, [&] {
    for (int round = 0; round < 20; ++round) {
      run_until_handler_jumps_out([&] {
        unblock({SIGUSR1});
        if (round % 2 == 0) take(channel.in);
        sleep(1000);
      });
    }
    put_soon(channel.out);
    CHECK_EQUAL(take(channel.in), 'x');
  });
}

CASE(backtrace_from_a_handler_reaches_the_threads_callers) {
  static std::atomic<void*> caller;
  static std::atomic<bool> found;
  void* first[1];
  backtrace(first, 1);  // loads libgcc, which a handler must not do
  signal(SIGUSR1, [](int) {
    void* frames[64];
    for (int i = backtrace(frames, 64); i-- > 0;) found = found || frames[i] == caller;
  });
  run_under_signals(SIGUSR1, [] {
    caller = __builtin_return_address(0);
    for (int round = 0; round < 30; ++round) {
      found = false;
      CHECK_FAILS(pause(), EINTR);
      CHECK(found);
    }
  });
}

THREAD_CASE(handlers_return_thousands_of_times) {
  handle(SIGUSR1, note);
  for (int count = 0; count < 4000; ++count) CHECK_EQUAL(raise(SIGUSR1), 0);
  CHECK_EQUAL(handled, 4000);
}
