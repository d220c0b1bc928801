// .eh_frame_hdr is four bytes of version and encodings, a pointer, a count and the sorted rows.
// A row leads to a frame description (FDE), which leads to the part that it shares (CIE):
//   FDE   0 length   4 distance back to the CIE   8 start     12 size
//   CIE   0 length   4 zero                       8 version    9 augmentation letters
#include "interpose/objects/functions.h"

#include <algorithm>

namespace weft::patch {
namespace {

// Version 1; a pc-relative sdata4 pointer; a udata4 count; rows of header-relative sdata4.
constexpr uint32_t kUsualHeader = 0x3b'03'1b'01;

// The description of a signal trampoline starts one byte early, maybe inside an instruction.
bool is_signal_frame(uintptr_t description) {
  const uintptr_t shared = description + 4 - peek<uint32_t>(description + 4);
  for (const char* letter = reinterpret_cast<const char*>(shared + 9); *letter; ++letter) {
    if (*letter == 'S') return true;
  }
  return false;
}

}  // namespace

Functions::Functions(const Segment& segment) : segment_(segment) {
  const uintptr_t header = segment.frame_header;
  if (header == 0 || peek<uint32_t>(header) != kUsualHeader) return;
  rows_ = {reinterpret_cast<const Row*>(header + 12), peek<uint32_t>(header + 8)};
}

Range Functions::operator[](size_t index) const {
  const uintptr_t begin = segment_.frame_header + rows_[index].function;
  const uintptr_t description = segment_.frame_header + rows_[index].description;
  // The row already gives the start, which shows whether the fields are four bytes wide. Where they
  // are eight, the upper half passes for a size of 0 or 4 GiB, and neither is accepted.
  const uintptr_t start = description + 8;
  if (start + peek<int32_t>(start) != begin && peek<uint32_t>(start) != begin) return {};
  const Range function{begin, begin + peek<uint32_t>(description + 12)};
  if (function.empty() || !segment_.code.contains(function)) return {};
  return is_signal_frame(description) ? Range{} : function;
}

std::optional<size_t> Functions::index_of(uintptr_t address) const {
  const auto after = std::ranges::partition_point(
      rows_, [&](const Row& row) { return segment_.frame_header + row.function <= address; });
  if (after == rows_.begin()) return std::nullopt;
  const size_t index = after - rows_.begin() - 1;
  if (!(*this)[index].contains(address)) return std::nullopt;
  return index;
}

}  // namespace weft::patch
