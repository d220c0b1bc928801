// Changes code in memory. All of it runs under the patcher's lock.
#pragma once

#include "core/resources/own_descriptors.h"
#include "interpose/arch/x86_64/rewrite/code.h"

namespace weft::patch {

// Lets this process, and its forked children, use sync_cores().
bool register_core_sync();

// Returns once every thread of the process has discarded the instructions that it had fetched.
bool sync_cores();

// A store of two bytes is atomic only within one cache line. So an instruction that starts in a
// line's last byte can be replaced only through the process's memory file, which writes one.
constexpr bool can_always_replace(uintptr_t address) { return address % 64 != 63; }

// Writes read-only code, for as long as it lives.
//
// It does so through /proc/self/mem if weft has that open, so that no code is ever writable. The
// kernel may copy byte by byte there, so a thread that comes to a half-written instruction has to
// be stopped by a fault, which a debugger would report. Otherwise the code is writable meanwhile.
class Writer {
 public:
  // `part` lies in `mapping`. Fails if it is writable already: then the program manages that code.
  Writer(Range mapping, Range part);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  explicit operator bool() const { return memory_ >= 0 || !pages_.empty(); }

  // For memory that no thread can be running.
  [[nodiscard]] bool write(uintptr_t address, std::span<const uint8_t> bytes) const;
  [[nodiscard]] bool write_idle(const Code& code) const {
    return write(code.range().begin, code.bytes());
  }

  // For one instruction that other threads may be running. Each runs the old one or the new one.
  [[nodiscard]] bool replace_live(const Code& code) const;

 private:
  own::Pinned descriptors_;
  int memory_ = -1;
  Range pages_;
};

// Where replace_live() has put its fault, or 0. For anyone.
uintptr_t address_being_replaced();

// True of an instruction that it has replaced, which cannot fault.
bool starts_with_jump(uintptr_t address);

}  // namespace weft::patch
