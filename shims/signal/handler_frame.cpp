#include "shims/signal/handler_frame.h"

#include <cerrno>

#include "shims/call/above.h"
#include "shims/signal/router.h"

namespace weft::signals {
namespace {

constexpr unsigned kAutoDisarm = 1U << 31;
constexpr size_t kSmallestStack = 2048;

bool holds(const stack_t& stack, uintptr_t stack_pointer) {
  const auto low = reinterpret_cast<uintptr_t>(stack.ss_sp);
  return stack_pointer > low && stack_pointer - low <= stack.ss_size;
}

bool is_in_use(const stack_t& alternate, uintptr_t stack_pointer) {
  return (alternate.ss_flags & kAutoDisarm) == 0 && holds(alternate, stack_pointer);
}

}  // namespace

Context make_context(Fiber& fiber, const Frame& frame, SignalSet mask) {
  return capture_context(frame, fiber.side().vectors, state_of(fiber).alternate_stack, mask);
}

bool push_frame(Fiber& fiber, Frame& frame, const Action& action, const Fault& signal,
                SignalSet mask) {
  stack_t& alternate = state_of(fiber).alternate_stack;
  uintptr_t top = frame.stack_pointer() - kRedZone;
  bool confined = is_in_use(alternate, frame.stack_pointer());
  if ((action.flags & SA_ONSTACK) != 0 && alternate.ss_size != 0 && !is_in_use(alternate, top)) {
    top = reinterpret_cast<uintptr_t>(alternate.ss_sp) + alternate.ss_size;
    confined = true;
  }

  const Context context = make_context(fiber, frame, mask);
  const auto info = std::bit_cast<siginfo_t>(FullSignalInfo{signal.info});
  if ((action.flags & Action::kHasRestorer) == 0 ||
      (confined && !holds(alternate, bottom_of_handler_frame(context, top))) ||
      !enter_handler(
          {action.handler, above::handler_return_for(action.restorer), info, signal.registers},
          context, top, frame)) {
    return false;
  }

  if ((alternate.ss_flags & kAutoDisarm) != 0) alternate = {nullptr, SS_DISABLE, 0};
  vectors::reset(fiber.side().vectors);
  fiber.set_live_vectors(LiveVectors::all);
  return true;
}

bool pop_frame(Fiber& fiber, Frame& frame) {
  Context context;
  if (!read_context(frame, context)) return false;
  set_mask(fiber, context.mask);
  if (!load_registers(context, fiber.side().vectors, frame)) return false;
  fiber.set_live_vectors(LiveVectors::all);
  set_alternate_stack(fiber, context.stack, frame.stack_pointer());
  return true;
}

stack_t describe_alternate_stack(Fiber& fiber, uintptr_t stack_pointer) {
  stack_t stack = state_of(fiber).alternate_stack;
  const int state = stack.ss_size == 0                ? SS_DISABLE
                    : is_in_use(stack, stack_pointer) ? SS_ONSTACK
                                                      : 0;
  stack.ss_flags = static_cast<int>(state | (stack.ss_flags & kAutoDisarm));
  return stack;
}

long set_alternate_stack(Fiber& fiber, const stack_t& stack, uintptr_t stack_pointer) {
  stack_t& alternate = state_of(fiber).alternate_stack;
  const unsigned mode = stack.ss_flags & ~kAutoDisarm;
  if (is_in_use(alternate, stack_pointer)) return -EPERM;
  if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK) return -EINVAL;
  if (mode != SS_DISABLE && stack.ss_size < kSmallestStack) return -ENOMEM;
  alternate = mode == SS_DISABLE ? stack_t{nullptr, stack.ss_flags, 0} : stack;
  if (mode != SS_DISABLE && !has_alternate_stacks.load(relaxed)) has_alternate_stacks = true;
  return 0;
}

}  // namespace weft::signals
