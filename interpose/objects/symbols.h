// The dynamic symbols of ELF objects in memory.
//
// Rejected: dlsym and dlopen. Another preload may wrap them under a lock that it holds as it starts
// the first thread, and they erase the message that dlerror() has for the program.
#pragma once

#include <link.h>

#include <cstdint>
#include <string_view>

#include "core/base/range.h"

namespace weft {

class Symbols {
 public:
  // The default has none.
  constexpr Symbols() = default;
  Symbols(uintptr_t bias, const Elf64_Dyn* dynamic) : bias_(bias), dynamic_(dynamic) {}
  explicit Symbols(const link_map& object) : Symbols(object.l_addr, object.l_ld) {}

  // What the object defines under this name, in its default version. Begins at 0 if nothing.
  [[nodiscard]] Range find(std::string_view name) const;

  // Whether a name that it defines or imports ends in this text.
  [[nodiscard]] bool has_name_ending_in(std::string_view ending) const;

  // An entry of the dynamic section, or 0.
  [[nodiscard]] uintptr_t value(int64_t tag) const;
  template <class T>
  [[nodiscard]] const T* table(int64_t tag) const {
    // The loader adds the bias to the entries of some objects only.
    const uintptr_t address = value(tag);
    return reinterpret_cast<const T*>(address != 0 && address < bias_ ? address + bias_ : address);
  }

 private:
  uintptr_t bias_ = 0;
  const Elf64_Dyn* dynamic_ = nullptr;
};

// The program, from which l_next leads to its libraries. No other thread may be loading one.
const link_map* first_object();

// What libc or the loader itself defines, whatever other objects do. The first call needs the
// process to have one thread.
Range find_in_glibc(std::string_view name);

template <class Function>
Function* glibc_function(std::string_view name) {
  return reinterpret_cast<Function*>(find_in_glibc(name).begin);
}
#define WEFT_GLIBCS(name) ::weft::glibc_function<decltype(::name)>(#name)

}  // namespace weft
