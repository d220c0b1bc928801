#include "core/monitor/schedtrace.h"

#include "core/base/notice.h"
#include "core/config/settings.h"
#include "core/model/global_queue.h"
#include "core/observe/stats.h"
#include "core/sched/idle.h"
#include "core/threads/machines.h"

namespace weft {
namespace {

void print(Nanos elapsed) {
  uint32_t live_fibers = 0;
  fibers.for_each([&](const Fiber&) { ++live_fibers; });
  const stats::Totals totals = stats::totals();
  Text<4096> line;  // PIPE_BUF, so that it is never split
  line << "SCHED " << elapsed / kMillisecond << "ms: pid=" << fibers.pid()
       << " procs=" << idle::in_service() << " idleprocs=" << idle::processor_count()
       << " threads=" << machines.count() << " searching=" << idle::demand.searching.load(relaxed)
       << " fibers=" << live_fibers << " switches=" << totals.switches
       << " steals=" << totals.steals << " preemptions=" << totals.preemptions
       << " handoffs=" << totals.handoffs << " hogs=" << global.hogs.size()
       << " runqueue=" << global.ready.size() << " [";
  std::string_view separator;
  for (const Processor& processor : processors) {
    if (!processor.is_in_service.load(relaxed)) continue;
    line << std::exchange(separator, " ");
    if (line.view().size() > 4000) {
      line << "...";
      break;
    }
    line << processor.queued() + (processor.run_next.load(relaxed) != nullptr ? 1 : 0);
  }
  print_notice(line << "]\n");
}

}  // namespace

Schedtrace::Schedtrace()
    : started_at_(now()), due_(settings.schedtrace != 0 ? started_at_ : kNever) {}

Nanos Schedtrace::print_when_due(Nanos time) {
  if (time < due_) return due_;
  print(time - started_at_);
  due_ = time + settings.schedtrace * kMillisecond;
  return due_;
}

}  // namespace weft
