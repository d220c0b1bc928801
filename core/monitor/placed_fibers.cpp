#include "core/monitor/placed_fibers.h"

#include "core/config/settings.h"
#include "core/sched/places.h"
#include "core/sched/wake.h"
#include "core/threads/kick.h"
#include "core/threads/machines.h"

namespace weft {

Nanos SpinSampler::sample_when_due(Nanos time) {
  if (!settings.preempt || !places::wants_samples()) return kNever;
  if (time < due_) return due_;
  due_ = time + tuning::kSampleInterval;
  places::want_samples(false);
  for (Machine& machine : machines) {
    Fiber* fiber = machine.is_placed() ? machine.fiber() : nullptr;
    if (fiber == nullptr || !fiber->in_program() || !machine.stay.is_sampled.load()) continue;
    places::want_samples(true);
    fiber->attend_to(kReconsider);
    kick(machine, *fiber, false);
  }
  return places::wants_samples() ? due_ : kNever;
}

void recall_placed_fibers() {
  places::recall_all();
  if (!places::any_placed()) return;
  const solo::Player player;
  for (const Machine& machine : machines) {
    if (Fiber* fiber = machine.is_placed() ? machine.fiber() : nullptr) {
      interrupt(*fiber, kReconsider);
    }
  }
}

}  // namespace weft
