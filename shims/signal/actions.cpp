#include "shims/signal/actions.h"

#include "shims/call/call.h"
#include "shims/signal/router.h"

namespace weft {
namespace signals {
namespace {

constexpr SignalSet kHarmless =
    bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);
constexpr SignalSet kStopping = bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);
constexpr uint64_t kChildFlags = SA_NOCLDSTOP | SA_NOCLDWAIT;
constexpr uint64_t kExposeTagBits = 0x800;
constexpr uint64_t kKnownFlags = kChildFlags | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER |
                                 SA_RESETHAND | Action::kHasRestorer | kExposeTagBits;

constinit Action ours;

bool needs_our_handler(int signal, const Action& action) {
  return action.handles() || (kCaught & bit_of(signal)) != 0;
}

void install(int signal) {
  const Action& action = actions[signal];
  Action substitute = ours;
  substitute.flags |= action.flags & kChildFlags;
  set_kernel_action(signal, needs_our_handler(signal, action) ? substitute : action);
}

}  // namespace

void set_kernel_action(int signal, const Action& action) {
  sys::call(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
}

void set_kernel_mask(int how, SignalSet set) {
  sys::call(SYS_rt_sigprocmask, how, &set, nullptr, sizeof set);
}

Effect effect_of(int signal) {
  const Action& action = actions[signal];
  if (action.handles()) return Effect::handler;
  // The kernel shields a namespace's first process from default actions.
  if (action.handler == Action::kIgnore || (kHarmless & bit_of(signal)) != 0 || fibers.pid() == 1) {
    return Effect::nothing;
  }
  return (kStopping & bit_of(signal)) != 0 ? Effect::stop : Effect::death;
}

// Installing a harmless default would make the kernel discard what is pending, which SA_RESETHAND
// does not. So there weft's handler stays.
void reset_handler(int signal) {
  actions[signal].handler = Action::kDefault;
  if ((kHarmless & bit_of(signal)) == 0) install(signal);
}

void adopt_actions(void (*handler)(int, siginfo_t*, void*), void (*restorer)()) {
  // SA_RESTART lets the handler see which calls the kernel would restart: see abandon_call().
  ours = {reinterpret_cast<uintptr_t>(handler),
          SA_SIGINFO | SA_ONSTACK | SA_RESTART | Action::kHasRestorer,
          reinterpret_cast<uintptr_t>(restorer), ~0UL};
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    sys::call(SYS_rt_sigaction, signal, nullptr, &actions[signal], sizeof(SignalSet));
    if (needs_our_handler(signal, actions[signal])) install(signal);
  }
}

void restore_actions(const Actions& copy, bool only_ignored) {
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    const Action& action = copy[signal];
    const bool was_reset = (action.flags & SA_RESETHAND) != 0;
    if ((needs_our_handler(signal, action) || was_reset) &&
        (!only_ignored || action.handler == Action::kIgnore)) {
      set_kernel_action(signal, action);
    }
  }
}

SignalSet ignored_but_caught() {
  const Locked locked(lock);
  SignalSet set = 0;
  for_each_signal(kCaught, [&](int signal) {
    if (actions[signal].handler == Action::kIgnore) set |= bit_of(signal);
  });
  return set;
}

void ignore_in_kernel(SignalSet set) {
  for_each_signal(set, [](int signal) { set_kernel_action(signal, {Action::kIgnore}); });
}

void catch_again(SignalSet set) {
  const Locked locked(lock);
  for_each_signal(set, install);
}

void let_kernel_act(int signal) {
  const sys::SignalsBlocked restores_the_mask;
  set_kernel_mask(SIG_UNBLOCK, bit_of(signal));
}

}  // namespace signals

long shim_sigaction(Call& call) {
  using namespace signals;  // NOLINT(google-build-using-namespace)
  const int signal = call.arg<int>(0);
  const auto* wanted = call.arg<const Action*>(1);
  auto* previous = call.arg<Action*>(2);
  Action action;
  if (call.arg<size_t>(3) != sizeof(SignalSet)) return -EINVAL;
  if (wanted != nullptr && !read_user(action, wanted)) return -EFAULT;
  if (signal < 1 || signal > kLastSignal) return -EINVAL;
  if (wanted != nullptr && (kUnblockable & bit_of(signal)) != 0) return -EINVAL;
  if (wanted != nullptr) route();  // what has arrived already meets the old action
  Action old;
  {
    const Locked locked(lock);
    old = actions[signal];
    if (wanted != nullptr) {
      action.flags &= kKnownFlags;
      action.mask &= ~kUnblockable;
      actions[signal] = action;
      install(signal);
      if (effect_of(signal) == Effect::nothing) discard_pending(signal);
    }
  }
  return previous == nullptr || write_user(previous, old) ? 0 : -EFAULT;
}

}  // namespace weft
