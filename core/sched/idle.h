// Idle Ps, and Ms with nothing to run.
//
// Such an M holds no P. It is a searcher (see search.h), a poller blocked in the netpoller, or a
// sleeper on its doorbell. While a P is idle, some M is searching or polling, or has been summoned.
//
// No lost wake-ups. Each side writes, fences, and then reads what the other wrote:
//   submitter:      queue the fiber globally   fence   read `searching`
//   last searcher:  decrement `searching`      fence   look at every queue again
// A push on a P's own queue skips the fence while sysmon is awake: it looks again at each round,
// and fences for everyone before it sleeps.
#pragma once

#include "core/model/machine.h"
#include "core/monitor/sysmon.h"

namespace weft::idle {

// Read at every wake-up, and written only when an M changes state.
struct alignas(64) Demand {
  std::atomic<uint32_t> processors{0};
  std::atomic<uint32_t> searching{0};  // counts a summoned M too
};
inline constinit Demand demand;

inline uint32_t processor_count() { return demand.processors.load(relaxed); }

void reset();

// Makes one more M search, unless one does.
[[gnu::cold]] void wake_searcher();

// Waking an M costs microseconds, so one searcher at a time is woken, and it wakes the next.
inline void work_queued() {
  if (processor_count() == 0) return;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (sysmon::is_asleep()) std::atomic_thread_fence(std::memory_order_seq_cst);
  if (demand.searching.load(relaxed) == 0) [[unlikely]] {
    wake_searcher();
  }
}
void global_work_queued();

// Wakes a searcher if idle Ps have work to find, or nobody polls for them.
void cover();

bool acquire_processor(Machine& machine);
// Follow it with cover(), or with a search.
void release_processor(Processor& processor);

// These three are for sysmon.
bool all_idle();
void add_processor(Processor& processor);
// Takes an idle P that has no work out of service. Null if there is none.
Processor* remove_processor();

// Gives up the M's P if it has one, and returns with a P and a fiber. A spare M ends in here.
Fiber& wait_for_work(Machine& machine);

// A searcher's short sleep. It stays the searcher, and keeps others out of the netpoller, so that
// busy Ps pay for no wake-ups. False if another M is napping already.
bool nap(Machine& machine, Nanos until);

bool someone_polls();
// A non-blocking poll has swallowed the bell.
void pass_bell_on();

// For sysmon, whose kernel state is the process's original one, as a worker's must be.
bool worker_wanted();
bool start_worker();
// For sysmon, when that fails: moves the fibers that wait on idle Ps to the global queue.
void share_idle_queues();

// Starts a reserve of workers that never end, and closes the roster. Runs on a fiber, and returns
// once each of them has set itself up.
void start_last_workers();

}  // namespace weft::idle
