// Changes code in memory. All of it runs under the patcher's lock.
#pragma once

#include "interpose/arch/x86_64/rewrite/code.h"

namespace weft::patch {

// Lets this process, and its forked children, use sync_cores().
bool register_core_sync();

// Returns once every thread of the process has discarded the instructions that it had fetched.
bool sync_cores();

// Keeps read-only code writable, and still executable, for as long as it lives.
class Writable {
 public:
  // `part` lies in `mapping`. Fails if it is writable already: then the program manages that code.
  Writable(Range mapping, Range part);
  ~Writable();
  Writable(const Writable&) = delete;
  Writable& operator=(const Writable&) = delete;

  explicit operator bool() const { return !pages_.empty(); }

 private:
  Range pages_;
};

// For code that no thread can be running.
void write_idle(const Code& code);

// A store of two bytes is atomic only within one cache line.
constexpr bool can_replace_live(uintptr_t address) { return address % 64 != 63; }

// For one instruction that other threads may be running. Each runs the old one or the new one.
void replace_live(const Code& code);

}  // namespace weft::patch
