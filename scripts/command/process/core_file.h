// A process as its core file has it. What a core leaves out, such as code, comes from the files
// that were mapped, if they are still the same.
#pragma once

#include <libelf.h>
#include <sys/user.h>

#include <map>
#include <memory>
#include <vector>

#include "scripts/command/files.h"
#include "scripts/command/process/target.h"

namespace weft::command {

class CoreFile final : public Target {
 public:
  struct Mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    std::string path;
  };

  // Fails unless it is a whole core of an x86-64 process.
  explicit CoreFile(const fs::path& path);

  [[nodiscard]] pid_t pid() const override { return pid_; }
  ThreadTimes times_of(pid_t tid) override;
  using Target::read_now;
  size_t read_now(uint64_t address, void* into, size_t size) const override;

  // Of the ELF files that are unchanged, in order of address.
  [[nodiscard]] const std::vector<Mapping>& mappings() const { return mappings_; }
  // The ELF files that have gone or changed.
  [[nodiscard]] const std::vector<std::string>& lost_files() const { return lost_files_; }
  [[nodiscard]] const std::map<pid_t, user_regs_struct>& registers() const { return registers_; }

 private:
  void read_notes(Elf_Data* notes);
  void read_mappings(std::string_view note);
  void drop_lost_files();
  [[nodiscard]] std::string_view dumped_from(uint64_t address) const;

  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  std::map<uint64_t, std::string_view> dumped_;  // by address
  std::vector<Mapping> mappings_;
  std::vector<std::string> lost_files_;
  std::map<pid_t, user_regs_struct> registers_;
  std::map<pid_t, Nanos> cpu_times_;
  pid_t pid_ = 0;
};

}  // namespace weft::command
