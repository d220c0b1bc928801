// The ELF files that a process has loaded.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>

#include "scripts/command/dump/tracee.h"

namespace weft::command {

inline constexpr std::string_view kLibraryName = "libweft.so";  // a suffix may follow

std::string file_name_of(Dwfl_Module* module);

class Modules {
 public:
  explicit Modules(const Tracee& tracee);

  // These return null if there is none.
  [[nodiscard]] Dwfl_Module* named(std::string_view prefix) const;
  [[nodiscard]] Dwfl_Module* holding(uint64_t code) const;

  // These return an address in the process, or 0.
  static uint64_t symbol_in(Dwfl_Module* module, std::string_view name);
  [[nodiscard]] uint64_t unwind_table_for(uint64_t code) const;  // its .eh_frame_hdr

 private:
  fs::path root_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  std::vector<Dwfl_Module*> modules_;
};

}  // namespace weft::command
