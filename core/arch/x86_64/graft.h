// Shows a fiber's stack to tools that unwind its idle home, as that has the tid which they know.
// It is all in the unwind tables, and costs nothing while the program runs.
#pragma once

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstddef>

namespace weft {

// Of a saved context. It differs between releases of Boost.
inline size_t context_size() {
  alignas(16) std::array<std::byte, 256> stack{};
  std::byte* top = std::to_address(stack.end());
  return top -
         static_cast<std::byte*>(boost::context::detail::make_fcontext(top, stack.size(), nullptr));
}

// The unwind table in graft.S reads these words, in this order.
struct Graft {
  const void* fiber_pointer;  // the address of a pointer to the fiber, which may be null
  size_t running_offset;      // in an M, of the pointer to the fiber that it runs
  size_t context_offset;      // in a fiber, of the pointer to its saved context
  size_t size_of_context = context_size();
};

struct Machine;

// Calls body(machine), which must not return. Whenever the fiber is off every M, an unwinder takes
// its frames for this function's callers.
extern "C" [[noreturn]] void weft_call_over_graft(Machine& machine, void (*body)(Machine&),
                                                  const Graft& graft);

}  // namespace weft
