#include "core/model/solo.h"

#include <linux/membarrier.h>

#include <cerrno>

namespace weft::solo {
namespace {

// Each side writes, and then reads what the other wrote:
//   begin_if_alone:  set `claimed`         read `players`
//   join:            increment `players`   read `claimed`
struct alignas(64) State {
  std::atomic<uint32_t> players{0};
  std::atomic<bool> claimed{false};  // set before `on`, and cleared once no sequence can be running
  std::atomic<bool> ruled_out{false};
  SpinLock<Rank::solo> lock;
};
constinit State state;

long register_area(int flags) {
  sequences::Area& area = this_anchor().machine_base()->sequences;
  return sys::call(SYS_rseq, &area, sizeof area, flags, sequences::kSignature);
}

}  // namespace

void prepare() {
  if (sys::call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ, 0, 0) != 0) {
    rule_out();
  }
}

void register_this_thread() {
  MachineBase& machine = *this_anchor().machine_base();
  machine.sequences = {};
  machine.sequences_are_registered = !state.ruled_out.load() && register_area(0) == 0;
  if (!machine.sequences_are_registered && !state.ruled_out.load()) rule_out();
}

void unregister_this_thread() {
  constexpr int kUnregister = 1;
  on = false;
  if (this_anchor().machine_base()->sequences_are_registered) register_area(kUnregister);
}

// The mode needs fewer than two players, so this counts in two that never leave. It sets the flag
// only afterwards: an M that sees the flag does not register, and must never find the mode on.
void rule_out() {
  join();
  join();
  state.ruled_out.store(true);
}

bool has_several_players() { return state.players.load(relaxed) > 1; }

void begin_if_alone() {
  if (on.load(relaxed) || has_several_players()) return;
  const Locked locked(state.lock);
  if (state.claimed.exchange(true)) return;
  const bool alone = state.players.load() <= 1;
  on.store(alone);
  state.claimed.store(alone);
}

void join() {
  if (state.players++ == 0 || !state.claimed.load()) return;
  const Locked locked(state.lock);
  if (!on.exchange(false)) return;
  spin_until([] {  // the kernel may have to allocate a mask of CPUs
    return sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, 0, 0) != -ENOMEM;
  });
  state.claimed.store(false);
}

void leave() { --state.players; }

}  // namespace weft::solo
