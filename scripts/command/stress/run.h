// One run of `weft stress`, from its start until its files are gone.
//
// An orphan goes to its nearest subreaper, and nothing then tells whose it was. So each run has a
// process of its own, the keeper, which starts the command, watches it and ends what it leaves.
#pragma once

#include "scripts/command/preload.h"
#include "scripts/command/reports.h"

namespace weft::command {

// If it goes before it has ended, its processes must have been killed: see Family.
class Run {
 public:
  // A run that outlasts `limit` has hung. `number` counts from 1.
  Run(const Preload& preload, int64_t number, int64_t seed, std::chrono::seconds limit);

  [[nodiscard]] int64_t number() const { return number_; }
  [[nodiscard]] int64_t seed() const { return seed_; }
  [[nodiscard]] bool has_ended() const { return keeper_.ending().has_value(); }

  // The rest are for a run that has ended.

  // How it failed, or nothing if it passed. Throws a Failure if the fault is the keeper's.
  [[nodiscard]] std::optional<std::string> failure() const;
  [[nodiscard]] Reports reports() const { return reports_.read(); }
  [[nodiscard]] fs::path output() const { return evidence_ / "output.txt"; }
  // Copies what the run left to a new folder in `parent`, and returns that folder.
  [[nodiscard]] fs::path save(const fs::path& parent) const;

 private:
  // These run in the keeper.
  [[nodiscard]] int keep(const Preload& preload, std::chrono::seconds limit) const;
  [[nodiscard]] std::string watch(const Launch& launch, std::chrono::seconds limit) const;
  void dump(pid_t pid, const std::string& name) const;

  int64_t number_;
  int64_t seed_;
  ScratchFolder evidence_;
  ScratchFolder keepers_files_;
  ReportFolder reports_;
  Child keeper_;  // last, as it starts with a copy of the others
};

}  // namespace weft::command
