#include "shims/arch/x86_64/detour.h"

#include "shims/arch/x86_64/user_copy.h"

extern "C" const char weft_detour[];

namespace weft {

void make_detour(Frame& frame, const SystemCall& call, long done, uintptr_t afterwards) {
  // In the order in which detour.S pops them.
  const struct {
    long done;
    std::array<long, 6> arguments;
    uintptr_t afterwards;
  } saved{done, frame.system_call().args, afterwards};
  const uintptr_t place = frame.stack_pointer() - kRedZone - sizeof saved;
  if (!copy_user(reinterpret_cast<void*>(place), &saved, sizeof saved)) return;

  frame.set_stack_pointer(place);
  frame.set_program_counter(reinterpret_cast<uintptr_t>(weft_detour));
  frame.rax = call.number;
  frame.rdi = call.args[0];
  frame.rsi = call.args[1];
  frame.rdx = call.args[2];
  frame.r10 = call.args[3];
  frame.r8 = call.args[4];
  frame.r9 = call.args[5];
}

}  // namespace weft
