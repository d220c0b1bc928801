// The process that we look at, alive or in a core file. Nothing that is read may be trusted.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <unordered_map>

#include "core/base/clock.h"
#include "scripts/command/failure.h"

namespace weft::command {

// The kernel's account of one of its threads. All zeros if it has none.
struct ThreadTimes {
  Nanos on_core = 0;
  Nanos waiting_for_core = 0;
};

class Target {
 public:
  Target() = default;
  virtual ~Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  [[nodiscard]] virtual pid_t pid() const = 0;
  // `tid` is as the process itself knows it.
  virtual ThreadTimes times_of(pid_t tid) = 0;

  // Passes the cache by. Returns how many bytes there are before the first that is not mapped.
  virtual size_t read_now(uint64_t address, void* into, size_t size) const = 0;

  // These two give all zeros if it is not mapped.
  template <class T = uint64_t>
  [[nodiscard]] T read_now(uint64_t address) const {
    T value{};
    return read_now(address, &value, sizeof value) == sizeof value ? value : T{};
  }
  template <class T = uint64_t>
  T read(uint64_t address) {
    T value{};
    return read(address, &value, sizeof value) ? value : T{};
  }

  // False if some of it is not mapped.
  bool read(uint64_t address, void* into, size_t size);
  std::string read_string(uint64_t address, size_t longest = 1024);

  // Those reads are cached, until this.
  void forget_pages() { pages_.clear(); }

  // "process N", and then `what`.
  [[nodiscard]] Failure failure(std::string_view what) const;
  // Its memory has gone.
  [[nodiscard]] Failure ended() const { return failure("has ended, or runs another program now"); }

 private:
  const std::string& page_at(uint64_t address);

  std::unordered_map<uint64_t, std::string> pages_;  // one that is not mapped is empty
};

}  // namespace weft::command
