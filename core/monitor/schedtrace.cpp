#include "core/monitor/schedtrace.h"

#include "core/base/notice.h"
#include "core/config/settings.h"
#include "core/model/global_queue.h"
#include "core/observe/stats.h"
#include "core/sched/idle.h"

namespace weft::schedtrace {
namespace {

constinit Nanos started_at = 0;
constinit Nanos due = kNever;

uint32_t count_fibers() {
  uint32_t count = 0;
  fibers.find_if([&](const Fiber&) {
    ++count;
    return false;
  });
  return count;
}

void print(Nanos time) {
  const stats::Totals totals = stats::totals();
  Text<4096> line;  // PIPE_BUF, so that it is never split
  line << "SCHED " << (time - started_at) / kMillisecond << "ms: pid=" << fibers.pid()
       << " procs=" << processors.size() << " idleprocs=" << idle::processor_count()
       << " threads=" << roster::count() << " searching=" << idle::demand.searching.load(relaxed)
       << " fibers=" << count_fibers() << " switches=" << totals.switches
       << " steals=" << totals.steals << " preemptions=" << totals.preemptions
       << " handoffs=" << totals.handoffs << " hogs=" << global.hogs.size()
       << " runqueue=" << global.ready.size() << " [";
  for (const Processor& processor : processors) {
    if (&processor != processors.data()) line << ' ';
    if (line.view().size() > 4000) {
      line << "...";
      break;
    }
    line << processor.queued() + (processor.run_next.load(relaxed) != nullptr ? 1 : 0);
  }
  print_notice(line << "]\n");
}

}  // namespace

void start() {
  started_at = now();
  due = settings.schedtrace != 0 ? started_at : kNever;
}

Nanos print_when_due(Nanos time) {
  if (time < due) return due;
  print(time);
  due = time + settings.schedtrace * kMillisecond;
  return due;
}

}  // namespace weft::schedtrace
