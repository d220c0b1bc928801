// The names of the system calls.
#pragma once

namespace weft {

// Null for a number that the kernel's headers did not have when weft was built.
inline const char* name_of_call(long number) {
  switch (number) {
#define CALL_NAME(name, value) \
  case value: return #name;
#include "call_names.def"  // generated from the kernel's header
#undef CALL_NAME
    default: return nullptr;
  }
}

}  // namespace weft
