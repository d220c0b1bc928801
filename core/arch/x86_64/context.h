// The processor's state in a switch: Boost's jump, and what that jump leaves out.
#pragma once

#include <boost/context/detail/fcontext.hpp>

#include "core/arch/x86_64/thread_pointer.h"
#include "core/arch/x86_64/vector_state.h"

namespace weft {

using Transfer = boost::context::detail::transfer_t;

// jump_fcontext returns by an indirect jump. Entering it by `call` would unbalance the processor's
// return predictor, and make every return after a switch a miss. // Returns the context that jumps
// back here, and the `data` that it sends.
[[gnu::always_inline]] inline Transfer jump_to(void* context, void* data) {
  Transfer back{};
  asm volatile(
      "lea 1f(%%rip), %%rax\n"
      "push %%rax\n"
      "jmp jump_fcontext@PLT\n"
      "1:"
      : "=a"(back.fctx), "=d"(back.data), "+D"(context), "+S"(data)
      :
      : "rcx", "r8", "r9", "r10", "r11", "memory", "cc");
  return back;
}

// Registers that each thread of the program has for itself, and that weft never uses. They are
// quick to read and slow to write, and seldom differ between threads.
class ThreadRegisters {
 public:
  [[gnu::always_inline]] static ThreadRegisters read() {
    ThreadRegisters now;
    now.status_ = vectors::x87_exceptions();  // the slowest, so that the others overlap with it
    asm volatile("rdgsbase %0" : "=r"(now.gs_base_));
    if (vectors::has_protection_keys) now.status_ |= uint64_t{vectors::read_pkru()} << 32;
    return now;
  }

  // `live` is what the registers hold.
  [[gnu::always_inline]] void load_over(const ThreadRegisters& live) const {
    if (gs_base_ != live.gs_base_) asm volatile("wrgsbase %0" : : "r"(gs_base_));
    if (status_ == live.status_) [[likely]] {
      return;
    }
    if (key_rights() != live.key_rights()) vectors::write_pkru(key_rights());
    if (x87_exceptions() != live.x87_exceptions()) vectors::set_x87_exceptions(x87_exceptions());
  }

 private:
  [[nodiscard]] uint32_t key_rights() const { return status_ >> 32; }
  [[nodiscard]] uint32_t x87_exceptions() const { return static_cast<uint32_t>(status_); }

  uintptr_t gs_base_ = 0;
  uint64_t status_ = 0;  // one word, as copying two halves that were just stored would stall
};

// Holds a fiber's live vector registers while it is switched out, on its stack or in `area`.
class SavedVectors {
 public:
  [[gnu::always_inline]] SavedVectors(LiveVectors live, vectors::Area& area) {
    if (live == LiveVectors::callers) {
      asm volatile(
          ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
          "movaps %%xmm\\n, 16*\\n(%0)\n"
          ".endr"
          :
          : "r"(&sse_)
          : "memory");
    } else if (live == LiveVectors::all) {
      vectors::set_aside(area);
    }
  }

  [[gnu::always_inline]] void restore(LiveVectors live, vectors::Area& area) {
    if (live == LiveVectors::callers) {
      asm volatile(
          ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
          "movaps 16*\\n(%0), %%xmm\\n\n"
          ".endr"
          :
          : "r"(&sse_)
          : "memory");
    } else if (live == LiveVectors::all) {
      vectors::take_back(area);
    }
  }

 private:
  alignas(16) std::array<std::byte, 256> sse_;
};

}  // namespace weft
