#include "shims/arch/x86_64/signal_context.h"

#include <sys/syscall.h>

#include "shims/arch/x86_64/user_copy.h"

namespace weft::signals {
namespace {

struct HandlerFrame {
  uintptr_t return_address;
  Context context;
  siginfo_t info;
};
static_assert(sizeof(Context) == 304 &&
              offsetof(Context, mask) == offsetof(ucontext_t, uc_sigmask));

constexpr uint64_t kContextFlags = 7;  // UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS
constexpr std::array<uint16_t, 4> kUserSegments{0x33, 0, 0, 0x2b};
constexpr long kFlagsClearedForHandler = 0x10500;  // resume, direction and trap
constexpr long kFlagsOfProgram = 0x50dd5;
constexpr size_t kLegacyImageSize = 512;

uintptr_t place_of_image(const Context& context, uintptr_t top) {
  return (top - context.vectors->size_with_trailer) & -64UL;
}

bool load_vectors(vectors::Area& area, const vectors::Image* source) {
  if (source == nullptr) {
    vectors::reset(area);
    return true;
  }
  vectors::Image& image = area.image;
  if (!copy_user(&area, source, kLegacyImageSize)) return false;
  if (image.magic == FP_XSTATE_MAGIC1 && image.size >= sizeof image && image.size <= sizeof area) {
    if (!copy_user(&area, source, image.size)) return false;
    image.features_in_use &= image.features;
  } else {
    image.features_in_use = 3;  // x87 and SSE
  }
  vectors::load(area);
  return true;
}

}  // namespace

Context capture_context(const Frame& frame, vectors::Area& area, const stack_t& stack,
                        uint64_t mask) {
  return {.flags = kContextFlags,
          .stack = stack,
          .registers = frame,
          .segments = kUserSegments,
          .old_mask = mask,
          .vectors = &vectors::save(area),
          .mask = mask};
}

uintptr_t bottom_of_handler_frame(const Context& context, uintptr_t top) {
  return ((place_of_image(context, top) - sizeof(HandlerFrame)) & -16UL) - kReturnAddressSize;
}

bool enter_handler(const HandlerCall& call, Context context, uintptr_t top, Frame& frame) {
  auto* target = reinterpret_cast<HandlerFrame*>(bottom_of_handler_frame(context, top));
  const vectors::Image* image = context.vectors;
  context.vectors = reinterpret_cast<vectors::Image*>(place_of_image(context, top));
  context.error = call.fault.error;
  context.trap = call.fault.trap;
  context.fault_address = call.fault.address;
  const HandlerFrame made{call.restorer, context, call.info};
  if (!copy_user(context.vectors, image, image->size_with_trailer) ||
      !copy_user(target, &made, sizeof made)) {
    return false;
  }
  frame.rdi = call.info.si_signo;
  frame.rsi = reinterpret_cast<long>(&target->info);
  frame.rdx = reinterpret_cast<long>(&target->context);
  frame.rax = 0;
  frame.rsp = reinterpret_cast<long>(target);
  frame.set_program_counter(call.handler);
  frame.flags &= ~kFlagsClearedForHandler;
  return true;
}

bool read_context(const Frame& frame, Context& context) {
  return copy_user(&context, reinterpret_cast<const Context*>(frame.rsp), sizeof context);
}

bool load_registers(const Context& context, vectors::Area& area, Frame& frame) {
  if (!load_vectors(area, context.vectors)) return false;
  frame = context.registers;
  frame.flags &= kFlagsOfProgram;
  return true;
}

void resume_natively(const Context& context, uintptr_t thread_pointer) {
  set_thread_pointer(thread_pointer);
  asm volatile("mov %0, %%rsp; syscall" : : "r"(&context), "a"(SYS_rt_sigreturn) : "memory");
  __builtin_unreachable();
}

}  // namespace weft::signals
