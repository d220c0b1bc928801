// A system call means the same whether it is made through libc, syscall() or an inline instruction,
// and the instruction changes no state but rax, rcx and r11: the first time and the thousandth.
#include <cpuid.h>
#include <stddef.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

// The registers in the order in which the probes below load them.
enum { kRax, kRdi, kRsi, kRdx, kR10, kR8, kR9, kRbx, kRbp, kR12, kR13, kR14, kR15, kRegisters };

struct State {
  uint64_t red_zone[16];
  uint64_t flags;
  uint64_t registers[kRegisters];
  alignas(64) uint8_t vectors[4096];  // as xsave lays them out
};
static_assert(offsetof(State, flags) == 128 && offsetof(State, vectors) == 256);

constexpr uint64_t kProgramFlags = 0xcd5;   // the arithmetic flags and the direction flag
constexpr size_t kPresentComponents = 512;  // where xsave says which components it holds

// Loads a state, makes a call and stores the state. They differ in the code around the instruction.
using Probe = void(const State* before, State* after);

}  // namespace

extern "C" Probe after_long_move, after_relative_load, among_short_instructions, at_jump_target;

asm(R"(
  .macro each_register operation
    .set offset, 136
    .irp name, rax, rdi, rsi, rdx, r10, r8, r9, rbx, rbp, r12, r13, r14, r15
      \operation \name, offset
      .set offset, offset + 8
    .endr
  .endm
  .macro load name, offset
    mov \offset(%r11), %\name
  .endm
  .macro store name, offset
    mov %\name, \offset(%r11)
  .endm
  .macro copy_red_zone from, from_offset, to, to_offset
    .irp word, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
      mov \from_offset + 8 * \word(%\from), %rax
      mov %rax, \to_offset + 8 * \word(%\to)
    .endr
  .endm
  .macro vector_state operation
    mov $0xe6, %eax
    xor %edx, %edx
    \operation 256(%r11)
  .endm

  .macro begin_probe name
    .type \name, @function
  \name:
    .cfi_startproc
    .irp saved, rbx, rbp, r12, r13, r14, r15, rsi
      push %\saved
      .cfi_adjust_cfa_offset 8
    .endr
    mov %rdi, %r11
    vector_state xrstor
    pushq 128(%r11)
    popfq
    copy_red_zone r11, 0, rsp, -128
    each_register load
  .endm
  .macro end_probe name
    mov (%rsp), %r11
    each_register store
    copy_red_zone rsp, -128, r11, 0
    pushfq
    popq 128(%r11)
    cld
    vector_state xsave
    .irp saved, rsi, r15, r14, r13, r12, rbp, rbx
      pop %\saved
      .cfi_adjust_cfa_offset -8
    .endr
    ret
    .cfi_endproc
    .size \name, . - \name
  .endm

  .pushsection .rodata
  zero: .quad 0
  .popsection

  .pushsection .text
  begin_probe after_long_move
    mov $0x12345678, %ecx
    syscall
  end_probe after_long_move

  begin_probe after_relative_load
    mov zero(%rip), %rcx
    lea (%rax, %rcx), %rax
    syscall
  end_probe after_relative_load

  begin_probe among_short_instructions
    jmp 1f
  1:
    mov %eax, %eax
    syscall
    mov %rax, %rcx
  end_probe among_short_instructions

  begin_probe at_jump_target
    jmp 1f
    mov $-1, %eax
  1:
    syscall
  end_probe at_jump_target
  .popsection
)");

namespace {

// Calls `visit(bit, offset, size)` for the SSE, AVX and AVX-512 components that are in use here.
template <class Visit>
void each_vector_component(const Visit& visit) {
  static const struct Layout {
    Layout() {
      unsigned ignored = 0;
      asm("xgetbv" : "=a"(enabled), "=d"(ignored) : "c"(0));
      for (const int bit : {2, 5, 6, 7})
        __cpuid_count(13, bit, size[bit], at[bit], ignored, ignored);
    }
    unsigned enabled = 0;
    unsigned at[8] = {0, 160};
    unsigned size[8] = {0, 256};
  } layout;
  for (const int bit : {1, 2, 5, 6, 7}) {
    if (layout.enabled >> bit & 1) visit(bit, layout.at[bit], layout.size[bit]);
  }
}

long call_and_compare(Probe* probe, unsigned& seed, std::initializer_list<long> call) {
  State before{};
  State after{};
  for (uint64_t& word : before.red_zone) word = rand_r(&seed) * 0x100000001UL;
  for (uint64_t& word : before.registers) word = rand_r(&seed) * 0x100000001UL;
  memcpy(before.registers, call.begin(), call.size() * sizeof(long));
  before.flags = rand_r(&seed) & kProgramFlags;
  asm("stmxcsr %0" : "=m"(before.vectors[24]) : : "memory");
  each_vector_component([&](int bit, unsigned offset, unsigned size) {
    before.vectors[kPresentComponents] |= 1 << bit;
    for (unsigned i = 0; i < size; ++i) before.vectors[offset + i] = rand_r(&seed);
  });

  probe(&before, &after);

  for (int i = kRdi; i < kRegisters; ++i) CHECK_EQUAL(after.registers[i], before.registers[i]);
  CHECK_EQUAL(after.flags & kProgramFlags, before.flags);
  CHECK(memcmp(after.red_zone, before.red_zone, sizeof after.red_zone) == 0);
  each_vector_component([&](int, unsigned offset, unsigned size) {
    CHECK(memcmp(after.vectors + offset, before.vectors + offset, size) == 0);
  });
  return after.registers[kRax];
}

void exercise(Probe* probe, unsigned seed) {
  const timespec moment{0, 1000};
  for (int round = 0; round < 100; ++round) {
    CHECK_EQUAL(call_and_compare(probe, seed, {SYS_sched_yield}), 0);
    CHECK_EQUAL(call_and_compare(probe, seed, {SYS_getppid}), getppid());
    CHECK_EQUAL(call_and_compare(probe, seed, {SYS_close, -1}), -EBADF);
    CHECK_EQUAL(call_and_compare(probe, seed, {SYS_nanosleep, reinterpret_cast<long>(&moment), 0}),
                0);
    const int before = handled;
    CHECK_EQUAL(call_and_compare(probe, seed, {SYS_tgkill, getpid(), gettid(), SIGUSR1}), 0);
    CHECK(handled > before);
  }
}

void check_state_is_preserved(Probe* probe) {
  if (!__builtin_cpu_supports("avx")) skip("needs xsave");
  handle(SIGUSR1, note);
  Threads(4, [=](int index) { exercise(probe, index); }).join();
}

using Door = long(long number, long first, long second, long third);

long through_libc(long number, long fd, long buffer, long size) {
  void* bytes = reinterpret_cast<void*>(buffer);
  return number == SYS_read ? read(fd, bytes, size) : write(fd, bytes, size);
}

long through_syscall(long number, long first, long second, long third) {
  return syscall(number, first, second, third);
}

long through_instruction(long number, long first, long second, long third) {
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third)
               : "rcx", "r11", "memory");
  return number;
}

void play_ping_pong(Door* door) {
  const Channel channels[] = {make_pipe(), make_pipe()};
  Threads(2, [&](int side) {
    for (long ball = 0; ball < 2000; ++ball) {
      long seen = ball;
      const bool serves = ball % 2 == side;
      const int fd = serves ? channels[side].out : channels[1 - side].in;
      if (!serves) seen = -1;
      CHECK_EQUAL(door(serves ? SYS_write : SYS_read, fd, reinterpret_cast<long>(&seen), 8), 8);
      CHECK_EQUAL(seen, ball);
    }
  }).join();
}

}  // namespace

CASE(ping_pong_through_libc) { play_ping_pong(through_libc); }
CASE(ping_pong_through_syscall) { play_ping_pong(through_syscall); }
CASE(ping_pong_through_an_instruction) { play_ping_pong(through_instruction); }

CASE(ping_pong_through_generated_code) {
  // mov %rdi,%rax; mov %rsi,%rdi; mov %rdx,%rsi; mov %rcx,%rdx; syscall; ret
  constexpr char kCode[] = "\x48\x89\xf8\x48\x89\xf7\x48\x89\xd6\x48\x89\xca\x0f\x05\xc3";
  char* page = map_pages(4096, PROT_READ | PROT_WRITE | PROT_EXEC);
  memcpy(page, kCode, sizeof kCode);
  play_ping_pong(reinterpret_cast<Door*>(page));
  CHECK_THAT(memcmp(page, kCode, sizeof kCode) == 0, "code that the program owns was rewritten");
}

CASE(state_survives_after_a_long_move) { check_state_is_preserved(after_long_move); }
CASE(state_survives_after_a_relative_load) { check_state_is_preserved(after_relative_load); }
CASE(state_survives_among_short_instructions) {
  check_state_is_preserved(among_short_instructions);
}
CASE(state_survives_at_a_jump_target) { check_state_is_preserved(at_jump_target); }

THREAD_CASE(raw_calls_leave_errno_alone) {
  for (int i = 0; i < 100; ++i) {
    errno = EDOM;
    CHECK_EQUAL(through_instruction(SYS_read, -1, 0, 0), -EBADF);
    CHECK_EQUAL(errno, EDOM);
  }
}

THREAD_CASE(unknown_numbers_give_enosys) {
  for (int i = 0; i < 100; ++i) {
    for (const long number : {-1L, 400L, 1023L, 100'000L}) CHECK_FAILS(syscall(number), ENOSYS);
  }
}

THREAD_CASE(upper_halves_of_int_arguments_are_ignored) {
  const Channel channel = make_pipe();
  char byte = 0;
  put_soon(channel.out);
  CHECK_EQUAL(syscall(SYS_read, 0x1234500000000L | channel.in, &byte, 1L), 1);
}

THREAD_CASE(a_call_needs_next_to_no_stack) {
  pthread_attr_t attributes;
  void* low = nullptr;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &low, &size);
  const size_t room = static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(low);
  auto* filler = static_cast<volatile char*>(alloca(room - 1024));
  filler[0] = 1;
  const timespec moment{0, 1000};
  for (int i = 0; i < 100; ++i) CHECK_EQUAL(nanosleep(&moment, nullptr), 0);
}
