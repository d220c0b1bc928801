// Every process that a run has started, however it detached itself. We become the subreaper, so
// orphans and daemons stay our descendants, and /proc tells who those are.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace weft::command {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  char state = '?';        // as in proc(5)
  double cpu_seconds = 0;  // with that of the children it has waited for
};

// Make one before starting a run. It kills what is left of the run when it goes.
class Family {
 public:
  Family();
  ~Family();
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  // Those that have not ended, parents first.
  [[nodiscard]] std::vector<Process> members() const;

  // The sum over the members of the most that each has had resident.
  [[nodiscard]] double peak_bytes() const;

  void signal_all(int signal) const;

  // The present members and their descendants no longer count.
  void disown_members();

 private:
  // Descendants from before, such as the tee of `weft ... > >(tee log)`. Not ours to end.
  std::set<pid_t> strangers_;
};

}  // namespace weft::command
