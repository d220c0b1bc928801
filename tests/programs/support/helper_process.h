// A child that is forked early, and does one job later, so that no fork comes between the state
// that a case has built and the look at it from outside.
#pragma once

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"

class HelperProcess {
 public:
  // `job` takes the id of a process or a thread.
  template <class Job>
  explicit HelperProcess(const Job& job)
      : pid_(in_child([&] {
          close(requests_.out);
          pid_t id = 0;
          if (read(requests_.in, &id, sizeof id) == sizeof id) job(id);
        })) {}

  // Returns once the job is done.
  void run(pid_t id) const {
    CHECK_EQUAL(write(requests_.out, &id, sizeof id), sizeof id);
    CHECK_EQUAL(status_of(pid_), 0);
  }

 private:
  const Channel requests_ = make_pipe();
  const pid_t pid_;
};
