// The functions of a segment, as its unwind table lists them. Stripped binaries keep that table,
// and the start of a function is the only place known to be the start of an instruction.
#pragma once

#include <optional>
#include <span>

#include "interpose/objects/objects.h"

namespace weft::patch {

class Functions {
 public:
  // Empty if there is no table, or it has a form that no common linker writes.
  explicit Functions(const Segment& segment);

  size_t size() const { return rows_.size(); }

  // In order of address. Empty for one that cannot be trusted or lies in another segment.
  Range operator[](size_t index) const;

  std::optional<size_t> index_of(uintptr_t address) const;

 private:
  // Both are offsets from .eh_frame_hdr.
  struct Row {
    int32_t function;
    int32_t description;
  };

  Segment segment_;
  std::span<const Row> rows_;
};

}  // namespace weft::patch
