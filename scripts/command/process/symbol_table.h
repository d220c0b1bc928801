// A module's symbols by address. libdwfl reads every symbol for each address that it is asked
// about, which takes seconds for a profile of a large program.
#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <vector>

namespace weft::command {

class SymbolTable {
 public:
  explicit SymbolTable(Dwfl_Module* module);

  // Of the function that holds the address. Null if there is none.
  [[nodiscard]] const char* name_at(uint64_t code) const;

 private:
  struct Symbol {
    uint64_t start;
    uint64_t end;
    int rank;  // among the names of one function, the lowest counts
    const char* name;
  };

  Dwfl_Module* module_;
  std::vector<Symbol> functions_;  // in order, one for each start
  std::vector<uint64_t> labels_;   // in order: symbols with no size, as assembly may have
};

}  // namespace weft::command
