#include "shims/dispatch/table.h"

#include <utility>

#include "core/sched/home.h"
#include "core/sched/switch.h"
#include "shims/call/numbers.h"
#include "shims/dispatch/signal_delivery.h"
#include "shims/process/exec.h"

namespace weft {
namespace {

using Shim = long (*)(Call&);

[[gnu::flatten]] long pass_unknown(Call& call) {
  return call.number() == kNoCall ? -ENOSYS : pass(call);
}

long redo_cold(Call&) { return kRedoCold; }

template <bool Cold>
constexpr auto kShims = [] {
  std::array<Shim, 512> shims{};
  shims.fill(pass_unknown);
#define HOT(name, shim) shims[SYS_##name] = shim;
#define COLD(name, shim) shims[SYS_##name] = Cold ? (shim) : redo_cold;
#include "shims/call/calls.def"
#undef HOT
#undef COLD
  return shims;
}();

template <bool Cold>
void run(Call& call) {
  const auto number = static_cast<size_t>(call.number());
  const long result =
      number < kShims<Cold>.size() ? kShims<Cold>[number](call) : pass_unknown(call);
  if (is_restart(result) || result == kRedoCold) [[unlikely]] {
    this_task().restart = result;
    this_fiber().attend_to(kFullExit);
  } else if (!Cold || number != SYS_rt_sigreturn) {
    call.rax = result;
  }
}

}  // namespace

void dispatch(Call& call) { run<false>(call); }

void finish(Call& call) {
  Fiber& fiber = this_fiber();
  Task& task = task_of(fiber);
  if (this_machine().processor == nullptr && fiber.take(kPreempt)) preempt();  // it was revoked
  if (task.restart == kRedoCold) {
    task.restart = 0;
    fiber.take(kFullExit);
    task.runs_cold = true;
    run<true>(call);
    task.runs_cold = false;
  }
  fiber.take(kFullExit | kCancel);
  exec::wait_until_over();
  if (fiber.take(kFaultsInVain)) bind(fiber, "page_fault", Heredity::own);
  if (fiber.take(kGoHome) && fiber.bound.load()) {
    go_home();
    fiber.attend_to(kSignal);  // so that the home's mask is set
  }
  if (fiber.take(kPreempt)) preempt();
  signals::deliver(fiber, call);
}

}  // namespace weft
