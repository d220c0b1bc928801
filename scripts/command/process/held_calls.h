// Keeps Ms from starting the program's system calls, so that a stop cuts none short.
// core/model/call_status.h has the protocol.
#pragma once

#include <set>

#include "scripts/command/process/attached.h"

namespace weft::command {

// `machine` is the address of an M's record. What is still held at the end is released.
class HeldCalls {
 public:
  explicit HeldCalls(Attached& process);
  ~HeldCalls();
  HeldCalls(const HeldCalls&) = delete;
  HeldCalls& operator=(const HeldCalls&) = delete;

  // True if the M may be stopped now. If not, it is in a call, and will start no other.
  [[nodiscard]] bool hold(uint64_t machine);
  void release(uint64_t machine);

 private:
  [[nodiscard]] uint64_t flag_of(uint64_t machine) const;
  void set(uint64_t flag, bool value) const;

  Attached& process_;
  std::set<uint64_t> machines_;
};

}  // namespace weft::command
