// The program's signal dispositions. The kernel has weft's handler for every signal that weft must
// catch or that the program handles, and the program's own choice for the rest.
#pragma once

#include "shims/signal/signal.h"

namespace weft::signals {

// The kernel's struct sigaction.
struct Action {
  static constexpr uintptr_t kDefault = 0;
  static constexpr uintptr_t kIgnore = 1;
  static constexpr uint64_t kHasRestorer = 0x04000000;

  uintptr_t handler = kDefault;
  uint64_t flags = 0;
  uintptr_t restorer = 0;
  SignalSet mask = 0;

  [[nodiscard]] bool handles() const { return handler > kIgnore; }
};
using Actions = std::array<Action, kLastSignal + 1>;

// Guards the actions, and every queue of pending signals.
inline constinit SpinLock<Rank::signals> lock;
inline constinit Actions actions;

enum class Effect : uint8_t { nothing, handler, stop, death };

// These need the lock.
Effect effect_of(int signal);
void set_action(int signal, Action action);
void reset_handler(int signal);  // for SA_RESETHAND
// Gives the kernel what it should have for the signal.
void install(int signal);
// Reads the program's dispositions and puts weft's in their place.
void adopt_actions(void (*handler)(int, siginfo_t*, void*), void (*restorer)());

inline bool needs_our_handler(int signal, const Action& action) {
  return action.handles() || (kCaught & bit_of(signal)) != 0;
}

// Lets this kernel thread receive the signal for a moment, so that the kernel acts on it.
void let_kernel_act(int signal);

void set_kernel_action(int signal, const Action& action);

}  // namespace weft::signals
