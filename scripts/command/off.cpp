// `weft off`: has weft give every thread of a running process a kernel thread. The protocol is in
// shims/withdrawal/switch_off.h.
#include <csignal>
#include <iostream>

#include "scripts/command/process/attached.h"
#include "scripts/command/process/pace.h"
#include "scripts/command/subcommands.h"
#include "shims/withdrawal/switch_off.h"

namespace weft::command {

const Usage kOffUsage{
    .name = "off",
    .operands = "PID",
    .summary = "Give every thread of a running process a kernel thread.",
    .description =
        "weft leaves the process for good, with no restart: locks keep their owners, and waits and "
        "transfers go on where they were. If the kernel cannot give that many threads, this says "
        "so and nothing changes. It takes the right to trace the process, and does not reach its "
        "children.",
    .options = {{"timeout", "SECONDS",
                 "Stop waiting for the answer after this long (default 60)."}},
    .example = "weft off \"$(pidof mariadbd)\"",
};

namespace {

using report::State;
using switch_off::Request;

void ask(Attached& process) {
  const Request asked = Request::asked;
  process.tracee.open_for_writing();
  if (!process.tracee.write(process.layout.off_request, &asked, sizeof asked))
    throw process.tracee.ended();
  const sigval doorbell{.sival_ptr = reinterpret_cast<void*>(process.layout.off_request)};
  if (sigqueue(process.tracee.pid(), SIGURG, doorbell) == 0) return;
  throw errno == ESRCH ? process.tracee.ended() : process.tracee.refusal();
}

void await_answer(Attached& process, Deadline deadline) {
  Tracee& tracee = process.tracee;
  while (process.standing().state == State::active) {
    if (tracee.read_now<Request>(process.layout.off_request) == Request::refused) {
      throw tracee.failure(
          "stays on fibers: it has over 32,768 threads, or more than the kernel allows it "
          "(see ulimit -u and its cgroup's pids.max)");
    }
    if (deadline.remaining() == 0) {
      throw tracee.failure(
          "has not answered yet: it is stopped, or a thread is in vfork or in a call that cannot "
          "be interrupted. The request stands");
    }
    sleep_for(kMillisecond);
  }
}

}  // namespace

int off_command(const Arguments& arguments) {
  const Nanos timeout = arguments.number("timeout", 60, 1, 86'400) * kSecond;
  Attached process(pid_in(arguments, kOffUsage));
  if (process.standing().state == State::active) {
    ask(process);
    await_answer(process, Deadline::after(timeout));
  }
  // A dormant weft would come back, so that is no success.
  const Standing standing = process.standing();
  if (standing.state == State::dormant)
    throw process.tracee.failure("has nothing to switch off: " + standing.describe());
  std::cout << fmt::format("Process {} runs on kernel threads: {}\n", process.tracee.pid(),
                           standing.describe());
  return 0;
}

}  // namespace weft::command
