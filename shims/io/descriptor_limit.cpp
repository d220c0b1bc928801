// weft's descriptors may lie below the program's limit, which then leaves it fewer numbers than it
// would have natively. That shows only when it runs out, so that is when they make way.
#include "core/resources/own_descriptors.h"
#include "shims/io/files.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/task/task.h"

namespace weft::files {
namespace {

// Another thread's call may have failed just before the move.
constinit std::atomic<Nanos> is_fresh_until{0};

bool has_own_files(Fiber& fiber) { return task_of(fiber).io.has_own_files(); }

}  // namespace

Shortage relieve_shortage(const Call& call) {
  if (has_own_files(this_fiber())) return Shortage::stands;
  if (!own::any_below_limit())
    return now() < is_fresh_until.load() ? Shortage::may_be_over : Shortage::stands;
  // A thread with a table of its own would miss the new numbers.
  if (fibers.find_if(has_own_files) == nullptr) {
    is_fresh_until = now() + tuning::kSpareLifetime;
    if (own::move_beyond_limit()) return Shortage::may_be_over;
  }
  // The error has other causes too, for which the threads must not be given back.
  if (own::has_two_free_from(call.number() == SYS_fcntl ? call.arg<unsigned>(2) : 0))
    return Shortage::may_be_over;
  return withdrawal::request("the program needs every descriptor that its limit allows")
             ? Shortage::ends_with_withdrawal
             : Shortage::stands;
}

}  // namespace weft::files
