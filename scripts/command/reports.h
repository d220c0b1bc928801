// Collects what the library reports through WEFT_STATS, from every process of a run.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "scripts/command/child.h"
#include "scripts/command/scratch_folder.h"

namespace weft::command {

struct Report {
  pid_t pid;
  std::string state;  // "active", "dormant", "aside" or "given_back"
  bool used_fibers;   // it may have gone dormant since, or have given its threads back
  std::string program;
  std::string reason;  // why it stood aside or gave its threads back
  std::string json;    // all of it, as it was written
};

using Reports = std::vector<Report>;

class ReportFolder {
 public:
  ReportFolder();

  // `environment`, and the setting that sends each process's report here.
  [[nodiscard]] Environment added_to(Environment environment) const;
  [[nodiscard]] bool has_report_of(pid_t pid) const;
  // In the order of their pids.
  [[nodiscard]] Reports read() const;

 private:
  ScratchFolder folder_;
};

// Why no process of the run used fibers, ready to print; empty if one did. `obstacle` is Preload's.
std::string why_not_active(const Reports& reports, const std::string& obstacle);

// The counters of each process that used fibers, for people to read.
std::string summarise(const Reports& reports);

}  // namespace weft::command
