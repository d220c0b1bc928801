// Reads the fiber table. In a process that runs on, each fiber is seen at a moment of its own, and
// one that is in the middle of a switch may be taken for runnable.
#pragma once

#include <optional>
#include <utility>

#include "core/model/habits.h"
#include "interpose/activation/debug.h"
#include "scripts/command/process/registers.h"
#include "scripts/command/process/target.h"
#include "scripts/command/quoting.h"

namespace weft::command {

enum class FiberState : uint8_t { running, runnable, in_call, waiting };
enum class Place : uint8_t { shared, placed, bound };

// By those, as keys.
inline constexpr std::array<std::string_view, 4> kFiberStates{"running", "runnable", "syscall",
                                                              "waiting"};
inline constexpr std::array<std::string_view, 3> kPlaces{"shared", "placed", "bound"};

inline std::string_view name_of(FiberState state) {
  return kFiberStates[std::to_underlying(state)];
}
inline std::string_view name_of(Place place) { return kPlaces[std::to_underlying(place)]; }

struct FiberView {
  uint64_t record = 0;
  int32_t id = 0;        // as the program knows it
  int32_t inner_id = 0;  // as glibc does
  std::string name;
  FiberState state = FiberState::runnable;
  std::string detail;  // the wait reason, or the call's name
  Place place = Place::shared;
  Cause placed_for = Cause::none;
  uint64_t wait_object = 0;
  uint64_t exit_word = 0;  // the futex on which it is joined
  Nanos charged = 0;       // its CPU time, but for its present turn

  uint64_t machine = 0;  // 0 if it is off any M
  pid_t machine_tid = 0;
  uint64_t thread_pointer = 0;
  // Where its registers are. With neither, only its kernel thread has them.
  uint64_t frame = 0;
  uint64_t context = 0;
};

class FiberReader {
 public:
  FiberReader(Target& target, const DebugDescriptor& layout);

  // In the order of their records.
  std::vector<FiberView> look();
  // Empty if the record is free.
  std::optional<FiberView> look_at(uint64_t record);
  // Empty if the M runs none.
  std::optional<FiberView> look_on(uint64_t machine);

  // As near to the program's own code as they are to be had. Empty if they are not in memory.
  [[nodiscard]] std::optional<Registers> saved_registers(const FiberView& fiber) const;

  // With its present turn, and with all of its M's waits for a core if that M is its own.
  ThreadTimes times_of(const FiberView& fiber);

 private:
  class Record;

  [[nodiscard]] std::string copy(uint64_t address, size_t size) const;
  FiberView view(uint64_t address, Record fiber);
  void add_machine(FiberView& view, Record fiber);
  int32_t known_id(Record fiber);

  Target& target_;
  const DebugDescriptor& layout_;
  Words wait_reasons_;
  std::unordered_map<uint64_t, std::string> machines_;  // copies, as old as the fibers in hand
  std::unordered_map<int32_t, int32_t> real_tids_;      // by inner id; one never changes
};

}  // namespace weft::command
