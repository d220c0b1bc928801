// Starting a kernel thread or a process on a stack of weft's choosing.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" long weft_clone(long number, long a, long b, long c, long d, long e);

namespace weft {

// The stack pointer to give weft_clone() so that the child runs entry(argument), which must not
// return.
template <class T>
std::byte* prepare_stack(std::byte* top, void (*entry)(T*), T* argument) {
  struct Start {
    void (*entry)(T*);
    T* argument;
  };
  auto* start = reinterpret_cast<Start*>(reinterpret_cast<uintptr_t>(top) & -16UL) - 1;
  *start = {entry, argument};
  return reinterpret_cast<std::byte*>(start);
}

}  // namespace weft
