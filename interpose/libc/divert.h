// Catching the callers of a glibc function that pass weft's exports by: glibc itself, RTLD_DEEPBIND
// libraries, and lookups in libc's own handle.
#pragma once

#include "interpose/objects/objects.h"
#include "interpose/patch/patch.h"

namespace weft {

// Afterwards `real` leads to the original. False if it cannot be done, or `real` is not glibc's.
template <class Function, class Replacement>
bool divert(Function*& real, Replacement* replacement) {
  if (!patch::in_libc(reinterpret_cast<uintptr_t>(real))) return false;
  void* original =
      patch::divert(reinterpret_cast<void*>(real), reinterpret_cast<void*>(replacement));
  if (original != nullptr) real = reinterpret_cast<Function*>(original);
  return original != nullptr;
}

}  // namespace weft
