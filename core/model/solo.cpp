#include "core/model/solo.h"

#include <linux/membarrier.h>

#include <cerrno>
#include <memory>

#include "core/model/machine.h"

namespace weft::solo {
namespace {

// Each side writes, and then reads what the other wrote:
//   begin_if_alone:  set `claimed`         read `players`
//   join:            increment `players`   read `claimed`
struct alignas(64) State {
  std::atomic<uint32_t> players{0};
  std::atomic<bool> claimed{false};  // set before `on`, and cleared once no sequence can be running
  std::atomic<bool> ruled_out{false};
  SpinLock lock;
};
constinit State state;

long register_area(Machine& machine, int flags) {
  return sys::call(SYS_rseq, &machine.sequences, sizeof machine.sequences, flags, kSignature);
}

}  // namespace

void reset() {
  on = false;
  std::construct_at(&state);
  if (sys::call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ, 0, 0) != 0) {
    rule_out();
  }
}

void enrol(Machine& machine) {
  machine.sequences = {};
  if (!state.ruled_out.load() && register_area(machine, 0) != 0) rule_out();
}

void withdraw(Machine& machine) {
  constexpr int kUnregister = 1;
  on = false;
  if (!state.ruled_out.load()) register_area(machine, kUnregister);
}

// Two players who never leave. They come first, as an M that sees the flag does not enrol.
void rule_out() {
  join();
  join();
  state.ruled_out.store(true);
}

void begin_if_alone() {
  if (on.load(relaxed) || state.players.load(relaxed) > 1) return;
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
