// A map of the code around one address: where instructions start, and where branches arrive.
#pragma once

#include <array>

#include "interpose/arch/x86_64/rewrite/decoder.h"
#include "interpose/objects/functions.h"

namespace weft::patch {

class Survey {
 public:
  // What is known of one byte. A call that never returns counts as InstructionKind::leave where
  // filler follows.
  struct Cell {
    InstructionKind kind =
        InstructionKind::invalid;  // of the instruction that starts here, if one is known to
    uint8_t length = 0;
    bool target : 1 = false;  // of a direct branch or call
    bool entry : 1 = false;   // of a function
    bool filler : 1 = false;  // a nop or int3 at which no jump table can point
  };

  // Enough for a stub's run, a short jump from its start, and the padding at the jump's end.
  static constexpr size_t kRadius = 256;

  // Decodes the function that holds `address`.
  Survey(const Segment& segment, uintptr_t address);

  // Decodes its neighbours within the radius too, unless that has been done. This takes several
  // times as long, and most sites need no padding.
  void add_surroundings();

  // Whether the unwind table has that function. If not, some instructions may stand for it.
  bool is_listed() const { return is_listed_; }
  void add_unlisted(Range instructions);

  // Empty if there is none, or if it holds anything but instructions.
  Range function() const { return function_; }
  bool function_goes_beyond_sse() const { return findings_.beyond_sse; }
  bool function_loops_to_entry() const { return findings_.loops_to_entry; }

  Range window() const { return window_; }
  // Nothing is known outside the window.
  Cell operator[](uintptr_t address) const {
    return window_.contains(address) ? cells_[address - window_.begin] : Cell{};
  }
  bool has_target_in(Range range) const;

 private:
  struct Findings {
    bool decoded = false;
    bool beyond_sse = false;
    bool loops_to_entry = false;
  };

  Findings add_function(Range function, size_t size_limit);
  void add_neighbours(size_t own);
  void mark_final_calls();
  void add_gap(Range gap);
  void add_instruction(const Instruction& instruction);
  bool is_earlier_patch(const Instruction& instruction) const;
  std::span<Cell> cells_in(Range range);

  Functions functions_;
  std::optional<size_t> to_surround_;  // the function's index, until its neighbours are added
  Range code_;
  Range window_;
  Range function_;
  bool is_listed_ = false;
  Findings findings_;
  std::array<Cell, 2 * kRadius> cells_{};
};

}  // namespace weft::patch
