// A file's code according to `objdump -d`, which shares nothing with the patcher: it has its own
// decoder, starts from symbols, and sees the branches of the whole file.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace weft::test {

struct Listing {
  struct Line {
    uintptr_t end = 0;
    uintptr_t target = 0;  // of a direct branch or call
    std::string text;      // the instruction, without prefixes
    std::string symbol;    // the nearest one before it, without a version

    bool is(const std::string& start) const { return text.starts_with(start); }
  };

  // Throws if objdump fails.
  explicit Listing(const std::string& path);

  std::map<uintptr_t, Line> lines;  // only those near a `syscall`, as some files have millions
  std::set<uintptr_t> sites;
  std::set<uintptr_t> targets;  // of direct branches, of symbols, and addresses that are taken
  std::set<uintptr_t> data;     // addresses that are read or written
  std::map<uintptr_t, uintptr_t> functions;  // from start to end, by the unwind information
  std::map<uintptr_t, uintptr_t> jumps;  // from address to target, which is 0 if unknown or a ret
};

}  // namespace weft::test
