// Another process: its kernel threads and its memory.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "scripts/command/failure.h"
#include "scripts/command/files.h"

namespace weft::command {

class Tracee {
 public:
  // Fails if there is no such process, or we may not trace it.
  explicit Tracee(pid_t pid);
  ~Tracee();
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  // The first thread may have ended, and its /proc files are then empty.
  [[nodiscard]] pid_t live_thread() const { return live_thread_; }
  [[nodiscard]] std::vector<pid_t> threads() const;
  [[nodiscard]] fs::path proc_file(pid_t thread, std::string_view name) const;

  // False if some of it is not mapped. Nothing that is read may be trusted.
  bool read(uint64_t address, void* into, size_t size);

  // All zeros if it is not mapped.
  template <class T = uint64_t>
  T read(uint64_t address) {
    T value{};
    return read(address, &value, sizeof value) ? value : T{};
  }

  std::string read_string(uint64_t address, size_t longest = 1024);

  // Reads are cached, until this.
  void forget_pages() { pages_.clear(); }

  // "process N", and then `what`.
  [[nodiscard]] Failure failure(std::string_view what) const;
  // Why the kernel has just refused us, with errno.
  [[nodiscard]] Failure refusal() const;

 private:
  const std::string& page_at(uint64_t address);
  [[nodiscard]] std::string status_of(pid_t thread, const std::string& field) const;

  pid_t pid_;
  pid_t live_thread_ = 0;
  int memory_ = -1;
  std::unordered_map<uint64_t, std::string> pages_;  // one that is not mapped is empty
};

}  // namespace weft::command
