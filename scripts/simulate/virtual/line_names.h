// What lies in a cache line, for people to read.
#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <memory>
#include <string>

namespace weft::simulation {

class LineNames {
 public:
  LineNames();

  // Lines at the same place in records of one kind have the same name.
  [[nodiscard]] std::string of(uintptr_t line) const;

 private:
  struct Record {
    const char* kind;
    size_t size;
  };

  [[nodiscard]] std::string variable_in(uintptr_t line) const;

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> symbols_;
  std::map<uintptr_t, Record, std::greater<>> records_;
};

}  // namespace weft::simulation
