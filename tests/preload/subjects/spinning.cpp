// Threads that take turns by spinning, in loops of several shapes. See tests/preload/spinning.cpp.
#include <execinfo.h>
#include <sys/mman.h>

#include <array>
#include <cstring>

#include "tests/programs/support/processes.h"

// Each waits until `*turn` is `mine`. It returns 1 if the registers that a stub might use, a flag
// and both ends of the red zone are as they were.
using Wait = int (*)(const std::atomic<int>* turn, int mine);
extern "C" int wait_beside_a_pause(const std::atomic<int>* turn, int mine);
extern "C" int wait_entered_at_its_test(const std::atomic<int>* turn, int mine);
extern "C" int wait_with_no_pause(const std::atomic<int>* turn, int mine);
asm(R"(
.macro WAIT name, before_test, entry
        .pushsection .text
        .balign 64
\name:  .cfi_startproc
        mov     $11, %eax
        mov     $22, %ecx
        mov     $33, %r11d
        movq    $44, -8(%rsp)
        movq    $55, -128(%rsp)
        sub     $0x1000, %rdi
        std
        \entry
0:      \before_test
1:      cmp     %esi, 0x1000(%rdi)
        jne     0b
        add     %rcx, %rax
        add     %r11, %rax
        add     -8(%rsp), %rax
        add     -128(%rsp), %rax
        pushfq
        .cfi_adjust_cfa_offset 8
        pop     %rdx
        .cfi_adjust_cfa_offset -8
        cld
        and     $0x400, %edx
        add     %rdx, %rax
        cmp     $0x400 + 165, %rax
        sete    %al
        movzbl  %al, %eax
        ret
        .cfi_endproc
        .rept   200                     # so that there is no padding for a hop
        cld
        .endr
        .popsection
.endm
        WAIT wait_beside_a_pause, pause
        WAIT wait_entered_at_its_test, pause, "jmp 1f"
        WAIT wait_with_no_pause
)");

namespace {

void take_turns(Wait wait, int rounds) {
  cpu_set_t cpus;
  CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
  const int count = 4 * CPU_COUNT(&cpus);
  const int turns = rounds * count;
  std::atomic<int> turn{};
  Threads(count, [&](int index) {
    for (int mine = index; mine < turns; mine += count, ++turn) CHECK_EQUAL(wait(&turn, mine), 1);
  }).join();
  printf("%d\n", turns);
}

}  // namespace

ROLE(beside_a_pause) { take_turns(wait_beside_a_pause, 1000); }
ROLE(entered_at_its_test) { take_turns(wait_entered_at_its_test, 1000); }
ROLE(with_no_pause) { take_turns(wait_with_no_pause, 1000); }

// Wherever a signal finds a thread, its handler can unwind through the loop to the thread's start.
ROLE(under_signals) {
  static std::atomic<int> handled;
  static std::atomic<bool> finished;
  std::array<void*, 32> frames{};
  backtrace(frames.data(), frames.size());  // loads the unwinder
  signal(SIGUSR1, [](int) {
    std::array<void*, 32> own{};
    CHECK(backtrace(own.data(), own.size()) >= 5);
    ++handled;
  });
  std::atomic<int> release{};
  const pthread_t spinner = start([&] { CHECK_EQUAL(wait_entered_at_its_test(&release, 1), 1); });
  const pthread_t sender = start([&] {
    usleep(10'000);
    for (; !finished || handled < 300; usleep(50)) pthread_kill(spinner, SIGUSR1);
  });
  take_turns(wait_entered_at_its_test, 1000);
  finished = true;
  join(sender);
  release = 1;
  join(spinner);
}

ROLE(in_generated_code) {
  // 0: pause; cmp %esi, (%rdi); jne 0b; mov $1, %eax; ret
  constexpr std::array<uint8_t, 12> kCode{0xf3, 0x90, 0x39, 0x37, 0x75, 0xfa,
                                          0xb8, 1,    0,    0,    0,    0xc3};
  void* page =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED);
  take_turns(reinterpret_cast<Wait>(memcpy(page, kCode.data(), kCode.size())), 250);
}
