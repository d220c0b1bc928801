// A live process: its kernel threads and its memory.
#pragma once

#include <map>
#include <vector>

#include "scripts/command/files.h"
#include "scripts/command/process/target.h"

namespace weft::command {

class Tracee final : public Target {
 public:
  // Fails if there is no such process, or we may not trace it.
  explicit Tracee(pid_t pid);
  ~Tracee() override;

  [[nodiscard]] pid_t pid() const override { return pid_; }
  // In its own pid namespace.
  [[nodiscard]] pid_t inner_pid() const { return inner_pid_; }
  [[nodiscard]] std::string program() const;
  [[nodiscard]] Nanos cpu_time() const;

  // A `thread` is an id in our pid namespace, and a `tid` one in the process's.
  [[nodiscard]] std::vector<pid_t> threads() const;
  [[nodiscard]] size_t thread_count() const;
  // The first thread may have ended, and its /proc files are then empty.
  [[nodiscard]] pid_t live_thread() const { return live_thread_; }
  pid_t thread_known_as(pid_t tid);
  [[nodiscard]] fs::path proc_file(pid_t thread, std::string_view name) const;
  // As in proc(5), or 0 if it has gone.
  [[nodiscard]] char state_of(pid_t thread) const;
  [[nodiscard]] bool has_ended(pid_t thread) const;
  [[nodiscard]] pid_t tracer_of(pid_t thread) const;  // or 0
  ThreadTimes times_of(pid_t tid) override;

  using Target::read_now;
  size_t read_now(uint64_t address, void* into, size_t size) const override;

  void open_for_writing();
  // After that. False if the process has ended or runs another program.
  bool write(uint64_t address, const void* from, size_t size) const;

  // Why the kernel has just refused us, with errno.
  [[nodiscard]] Failure refusal() const;

 private:
  [[nodiscard]] pid_t find_live_thread() const;
  [[nodiscard]] std::string status_of(pid_t thread, const std::string& field) const;

  pid_t pid_;
  pid_t inner_pid_ = 0;
  pid_t live_thread_;
  bool is_nested_ = false;  // in a pid namespace below ours
  std::map<pid_t, pid_t> by_inner_tid_;
  int memory_ = -1;
  int writable_memory_ = -1;
};

}  // namespace weft::command
