#include "shims/signal/handler_frame.h"

#include <algorithm>
#include <cerrno>

#include "core/arch/x86_64/vector_state.h"
#include "shims/call/user_memory.h"

namespace weft::signals {
namespace {

struct HandlerFrame {
  uintptr_t return_address;
  Context context;
  FullSignalInfo info;
};
static_assert(sizeof(Context) == 304 &&
              offsetof(Context, mask) == offsetof(ucontext_t, uc_sigmask));

constexpr uint64_t kContextFlags = 7;  // UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS
constexpr std::array<uint16_t, 4> kUserSegments{0x33, 0, 0, 0x2b};
constexpr long kFlagsClearedForHandler = 0x10500;  // resume, direction and trap
constexpr long kFlagsOfProgram = 0x50dd5;
constexpr size_t kSmallestSignalStack = 2048;
constexpr size_t kLegacyImageSize = 512;

bool holds(const stack_t& stack, uintptr_t stack_pointer) {
  const auto low = reinterpret_cast<uintptr_t>(stack.ss_sp);
  return stack_pointer > low && stack_pointer - low <= stack.ss_size;
}

bool on_signal_stack(const Task& task, uintptr_t stack_pointer) {
  return (task.signal_stack.ss_flags & kAutoDisarm) == 0 && holds(task.signal_stack, stack_pointer);
}

bool load_vectors(SideArea& side, const std::byte* source) {
  if (source == nullptr) {
    vectors::reset(side);
    return true;
  }
  auto& image = *reinterpret_cast<vectors::Image*>(side.vectors.data());
  if (!copy_user(&image, source, kLegacyImageSize)) return false;
  if (image.magic == FP_XSTATE_MAGIC1 && image.size >= sizeof image &&
      image.size <= side.vectors.size()) {
    if (!copy_user(&image, source, image.size)) return false;
    image.features_in_use &= image.features;
  } else {
    image.features_in_use = 3;  // x87 and SSE
  }
  vectors::load(side);
  return true;
}

}  // namespace

Context make_context(Fiber& fiber, const Frame& frame, SignalSet mask) {
  return {.flags = kContextFlags,
          .stack = task_of(fiber).signal_stack,
          .registers = frame,
          .segments = kUserSegments,
          .old_mask = mask,
          .vectors = reinterpret_cast<std::byte*>(&vectors::save(fiber.side())),
          .mask = mask};
}

bool push_frame(Fiber& fiber, Frame& frame, const Action& action, const Fault& signal,
                SignalSet mask) {
  Task& task = task_of(fiber);
  const stack_t& alternate = task.signal_stack;
  uintptr_t top = frame.rsp - kRedZone;
  bool confined = on_signal_stack(task, frame.rsp);
  if ((action.flags & SA_ONSTACK) != 0 && alternate.ss_size != 0 && !on_signal_stack(task, top)) {
    top = reinterpret_cast<uintptr_t>(alternate.ss_sp) + alternate.ss_size;
    confined = true;
  }

  HandlerFrame made{action.restorer, make_context(fiber, frame, mask), {signal.info}};
  const auto* image = reinterpret_cast<const vectors::Image*>(made.context.vectors);
  const uintptr_t image_at = (top - image->size_with_trailer) & -64UL;
  const uintptr_t frame_at = ((image_at - sizeof made) & -16UL) - 8;
  auto* target = reinterpret_cast<HandlerFrame*>(frame_at);
  made.context.vectors = reinterpret_cast<std::byte*>(image_at);
  made.context.error = signal.error;
  made.context.trap = signal.trap;
  made.context.fault_address = signal.address;
  if ((action.flags & Action::kHasRestorer) == 0 || (confined && !holds(alternate, frame_at)) ||
      !copy_user(made.context.vectors, image, image->size_with_trailer) ||
      !write_user(target, made)) {
    return false;
  }

  if ((alternate.ss_flags & kAutoDisarm) != 0) task.signal_stack = {nullptr, SS_DISABLE, 0};
  vectors::reset(fiber.side());
  fiber.live_vectors = LiveVectors::all;
  frame.rdi = signal.info.signal;
  frame.rsi = sys::word(&target->info);
  frame.rdx = sys::word(&target->context);
  frame.rax = 0;
  frame.rsp = sys::word(frame_at);
  frame.rip = sys::word(action.handler);
  frame.flags &= ~kFlagsClearedForHandler;
  return true;
}

bool pop_frame(Fiber& fiber, Frame& frame) {
  Context context;
  if (!read_user(context, reinterpret_cast<const Context*>(frame.rsp))) return false;
  set_mask(fiber, context.mask);
  if (!load_vectors(fiber.side(), context.vectors)) return false;
  fiber.live_vectors = LiveVectors::all;
  frame = context.registers;
  frame.flags &= kFlagsOfProgram;
  set_signal_stack(fiber, context.stack, frame.rsp);
  return true;
}

void resume_natively(const Context& context) {
  asm volatile("mov %0, %%rsp; syscall" : : "r"(&context), "a"(SYS_rt_sigreturn) : "memory");
  __builtin_unreachable();
}

stack_t describe_signal_stack(const Task& task, uintptr_t stack_pointer) {
  stack_t stack = task.signal_stack;
  const int state = stack.ss_size == 0                     ? SS_DISABLE
                    : on_signal_stack(task, stack_pointer) ? SS_ONSTACK
                                                           : 0;
  stack.ss_flags = static_cast<int>(state | (stack.ss_flags & kAutoDisarm));
  return stack;
}

long set_signal_stack(Fiber& fiber, const stack_t& stack, uintptr_t stack_pointer) {
  Task& task = task_of(fiber);
  const unsigned mode = stack.ss_flags & ~kAutoDisarm;
  if (on_signal_stack(task, stack_pointer)) return -EPERM;
  if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK) return -EINVAL;
  if (mode == SS_DISABLE) {
    task.signal_stack = {nullptr, stack.ss_flags, 0};
    return 0;
  }
  if (stack.ss_size < kSmallestSignalStack) return -ENOMEM;
  task.signal_stack = stack;
  // One that is carved from the thread's stack has live frames below it.
  const auto low = reinterpret_cast<uintptr_t>(stack.ss_sp);
  if (low >= fiber.stack_floor && low < fiber.stack_ceiling) fiber.stack_ceiling = 0;
  return 0;
}

}  // namespace weft::signals
