#include "core/sched/wake.h"

#include "core/arch/x86_64/glibc_block.h"
#include "core/sched/idle.h"
#include "core/sched/lingerers.h"
#include "core/sched/queues.h"
#include "core/threads/fence.h"
#include "core/threads/kick.h"

namespace weft {

namespace {

[[gnu::noinline]] void submit_one(Fiber& fiber) {
  List<Fiber> one;
  one.push_back(fiber);
  submit(one);
}

// The others find the fiber when their turns end.
void tell_a_few_processors() {
  uint32_t told = 0;
  for (Processor& processor :
       processors.starting_at(this_machine().random.below(processors.size()))) {
    if (processor.machine.load(relaxed) == nullptr) continue;
    processor.chores.add(kWokenOutside);
    if (++told == tuning::kFewProcessors) return;
  }
}

// In a crowd, a woken fiber's record, stack and thread block have left the cache and the TLB. Its
// waker's remaining work hides the wait for them: cond 10000.
void prefetch_for_switch(const Fiber& fiber) {
  using Line = std::array<std::byte, 64>;
  for (const Line& line : std::span(static_cast<const Line*>(fiber.saved.context()), 3))
    prefetch_for_writing(line);
  prefetch_for_writing(fiber);
  prefetch_for_writing(fiber.guest);
  const uintptr_t block = fiber.saved.thread_pointer();
  prefetch_for_writing(*anchor_word_in(block));
  prefetch_for_writing(*reinterpret_cast<const Line*>(block));
  prefetch_for_writing(tid_in(block));
}

// As in Linux, a fiber that runs briefly need not wait for a waker that runs on for long. Only a P
// that times its runs can have such a waker.
[[gnu::noinline]] void offer_way_to(const Fiber& woken) {
  Fiber* waker = current_fiber();
  if (waker != nullptr && idle::processor_count() == 0 &&
      waker->run_length.dwarfs(woken.run_length)) {
    waker->attend_to(kGiveWay);
  }
}

}  // namespace

void make_runnable(Fiber& fiber) {
  Processor* processor = this_machine().processor();
  if (processor == nullptr) [[unlikely]] {
    return submit_one(fiber);
  }
  if (processor->chores.any(kTimeRuns)) [[unlikely]] {
    offer_way_to(fiber);
  }
  const bool is_spare = processor->run_next.load(relaxed) != nullptr && processors.are_many();
  if (is_spare && lingerers::give(fiber)) return;
  prefetch_for_switch(fiber);
  enqueue_next(*processor, fiber);
  idle::work_queued();
}

void make_runnable(List<Fiber>& woken) {
  if (woken.empty()) return;
  if (woken.has_one()) return make_runnable(*woken.pop_front());
  Processor* processor = this_machine().processor();
  if (processor == nullptr) return submit(woken);
  if (processors.are_many()) hand_out(woken);
  if (woken.empty()) return;
  enqueue(*processor, woken);
  idle::work_queued();
}

void Wakes::hand_out_first() {
  if (processors.are_many()) lingerers::give(parked_);
  may_hand_out_ = parked_.empty();
}

void Wakes::hand_out_last() {
  lingerers::note_crowd(count_);
  if (may_hand_out_) lingerers::give(parked_);
}

void Wakes::owe(Fiber& fiber) { this_machine().owed_wakes.add(fiber.parking.word()); }

void Wakes::pay() { this_machine().owed_wakes.pay(); }

void submit(List<Fiber>& woken) {
  if (processors.are_many()) hand_out(woken);
  if (woken.empty()) return;
  global.ready.push(woken);
  if (idle::processor_count() == 0) {
    global.is_urgent.store(true, relaxed);
    tell_a_few_processors();
  }
  idle::global_work_queued();
}

// The fiber is parked, and we wake it; or it is on an M, and we kick that; or it is yet to be
// switched in, and will read the bits. The fence stands in for one in the switch.
void interrupt(Fiber& fiber, uint32_t bits) {
  fiber.attend_to(bits);
  if (&fiber == current_fiber()) return;
  if (fiber.parking.notify()) return make_runnable(fiber);
  const auto kick_its_machine = [&] {
    Machine* machine = machine_of(fiber);
    return machine != nullptr && kick(*machine, fiber, (bits & kSignal) != 0);
  };
  if (kick_its_machine()) return;
  fence_all_threads();
  kick_its_machine();
}

}  // namespace weft
