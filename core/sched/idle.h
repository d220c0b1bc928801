// Idle Ps, and workers with nothing to run.
//
// Such a worker holds no P. It searches (see steal.h), blocks in the netpoller, or sleeps. While a
// P is idle, some worker is searching or polling, or one is wanted.
//
// No lost wake-ups. Each side writes, fences, and then reads what the other wrote:
//   submitter:      queue the fiber globally   fence   read `searching`
//   last searcher:  decrement `searching`      fence   look at every queue again
// A push on a P's own queue skips the fence while sysmon is awake: it looks again at each round,
// and fences for everyone before it sleeps.
#pragma once

#include "core/model/machine.h"
#include "core/poll/netpoll.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::idle {

// Read at every wake-up, and written only when an M changes state, under the idle lock.
struct alignas(64) Demand {
  std::atomic<uint32_t> processors{0};
  std::atomic<uint32_t> searching{0};  // counts a searcher that is only wanted too
};
inline constinit Demand demand;

inline uint32_t processor_count() { return demand.processors.load(relaxed); }

// For whoever queues work.

// Makes one more M search, unless one does.
[[gnu::cold]] void wake_searcher();
[[gnu::cold]] void wake_thief();

// Waking an M costs microseconds, so one searcher at a time is woken, and it wakes the next.
inline bool lacks_searcher() {
  if (processor_count() == 0) return false;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (sysmon::is_asleep()) std::atomic_thread_fence(std::memory_order_seq_cst);
  return demand.searching.load(relaxed) == 0;
}
// On the caller's own P.
inline void work_queued() {
  if (lacks_searcher()) [[unlikely]] {
    wake_thief();
  }
}
inline void global_work_queued() {
  if (lacks_searcher()) wake_searcher();
}

// Gives sleeping workers an idle P and a fiber each, from the front of the list. They need not
// search, and wake each other as a tree.
void recruit(List<Fiber>& woken);

// If the M shares its core with another holder, gives its P and this fiber to a sleeping worker
// that does not: see core/threads/cores.h. Chaos does so at random. False if it keeps them.
bool move_to_free_core(Machine& machine, Fiber& fiber);

// Wakes a searcher if idle Ps have work to find, or nobody polls for them.
void cover();

// For workers.

bool acquire_processor(Machine& machine);
// The P's holder has let go of it, or lost it. Follow this with cover(), or with a search.
void release_processor(Processor& processor);

// Many Ps are busy, and none is to leave service: see lingerers.h.
bool may_linger();
// The worker has found nothing to run. It gives up its P if it has one, and may become a searcher.
void run_dry(Machine& machine);
// Stops searching, and blocks until there may be work; `woken` gets what a poll has found. The
// worker may be the searcher afterwards, or a recruit, which holds a P and gets its fiber returned.
// A spare one ends in here.
Fiber* rest(Machine& machine, List<Fiber>& woken);
// The worker has a P and a fiber again.
void found_work(Machine& machine);

// Takes the idle Ps out of service for a while, so that the busy ones pay for no wake-ups. One P
// always stays. sysmon then watches as if all were busy, and brings them back.
void withhold_processors(Nanos length);

bool someone_polls();
// A poll that does not block. `has_run_dry` if the caller has a P with nothing better to do.
void poll_now(Machine& machine, netpoll::Look look, List<Fiber>& woken, bool has_run_dry = false);

// For sysmon, and for activation.

uint32_t in_service();
bool all_idle();
// kNever if no P is withheld.
Nanos withheld_until();
void stop_withholding();
// Puts Ps into service, or takes them out. A busy one goes at its next switch.
void keep_in_service(size_t count);

// Makes so many workers search at once. On a busy machine, each that waits to be woken by the one
// before would wait for a core too.
void staff(size_t searchers);

// Workers inherit their starter's kernel state, which must be the process's original one.
bool worker_wanted();
bool start_worker();

// While helpers are being dismissed: wakes the sleeping workers, and one poller.
void wake_all();

}  // namespace weft::idle
