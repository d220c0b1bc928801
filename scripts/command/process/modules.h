// The ELF files that a process has loaded.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>

#include "scripts/command/process/core_file.h"
#include "scripts/command/process/tracee.h"

namespace weft::command {

std::string file_name_of(Dwfl_Module* module);

class Modules {
 public:
  explicit Modules(Tracee& tracee);
  explicit Modules(CoreFile& core);

  // Adds what it has loaded since. False if its maps cannot be read.
  bool update(const Tracee& tracee);

  // Null if there is none.
  [[nodiscard]] Dwfl_Module* holding(uint64_t code) const;
  // The library is known by its `weft_debug`, as its file may have any name.
  [[nodiscard]] bool is_weft(Dwfl_Module* module) const {
    return module != nullptr && module == weft_;
  }

  // These return an address in the process, or 0.
  [[nodiscard]] uint64_t weft_debug() const { return weft_debug_; }
  [[nodiscard]] uint64_t unwind_table_for(uint64_t code) const;  // its .eh_frame_hdr

 private:
  void finish_report();
  void find_weft(Target& target);

  fs::path root_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  Dwfl_Module* weft_ = nullptr;
  uint64_t weft_debug_ = 0;
};

}  // namespace weft::command
