#include "shims/signal/actions.h"

namespace weft::signals {
namespace {

constexpr SignalSet kHarmless =
    bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);
constexpr SignalSet kStopping = bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);
constexpr uint64_t kChildFlags = SA_NOCLDSTOP | SA_NOCLDWAIT;
constexpr uint64_t kExposeTagBits = 0x800;
constexpr uint64_t kKnownFlags = kChildFlags | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER |
                                 SA_RESETHAND | Action::kHasRestorer | kExposeTagBits;

constinit Action ours;

}  // namespace

void install(int signal) {
  lock.assert_held();
  const Action& action = actions[signal];
  Action substitute = ours;
  substitute.flags |= action.flags & kChildFlags;
  set_kernel_action(signal, needs_our_handler(signal, action) ? substitute : action);
}

void set_action(int signal, Action action) {
  action.flags &= kKnownFlags;
  action.mask &= ~kUnblockable;
  actions[signal] = action;
  install(signal);
}

void set_kernel_action(int signal, const Action& action) {
  sys::call(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
}

Effect effect_of(int signal) {
  lock.assert_held();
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
  lock.assert_held();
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

void let_kernel_act(int signal) {
  const sys::SignalsBlocked restores_the_mask;
  sys::set_signal_mask(SIG_UNBLOCK, bit_of(signal));
}

}  // namespace weft::signals
