#include "core/observe/trace.h"

#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/observe/trace_file.h"

namespace weft::trace {
namespace {

constinit Nanos started_at = 0;

// Of each P's open slice. speedscope ends a slice only by the name that began it, and the fiber may
// have been renamed since.
constinit std::array<std::array<char, 32>, Processors::kMost> labels{};

std::array<char, 32>& label_on(const Processor& processor) {
  return labels[processors.index_of(processor)];
}

// Room for the longest: a name of 15 bytes, all escaped.
class Event : public Text<256> {
 public:
  Event(char phase, const Processor& processor) {
    const Nanos time = now() - started_at;
    *this << R"({"ph":")" << phase << R"(","pid":)" << fibers.pid() << R"(,"tid":)"
          << &processor - processors.data() + 1  // Perfetto takes tid 0 for the idle task
          << R"(,"ts":)" << time / kMicrosecond << '.' << time / 100 % 10 << time / 10 % 10
          << time % 10;
  }
};

std::string_view why_it_left(const Machine& machine) {
  switch (machine.running.departure()) {
    case Departure::park: return name_of(machine.running.departed()->parking.reason());
    case Departure::preempted: return "preempted";
    case Departure::go_home: return "bound";
    case Departure::exit: return "exit";
    default: return "yield";
  }
}

}  // namespace

void start() {
  enabled = settings.trace[0] != '\0' && trace_file::open();
  if (!enabled) return;
  started_at = now();
  for (const Processor& processor : processors) {
    Event event('M', processor);
    event << R"(,"name":"thread_name","args":{"name":"P)" << &processor - processors.data()
          << R"("}})";
    trace_file::append(event.view());
  }
}

void record_begin(const Processor& processor, Fiber& fiber) {
  if (!trace_file::is_open()) return;
  TextWriter label(label_on(processor));
  label << above::name_of(fiber) << ' ' << fiber.id();
  Event event('B', processor);
  event << R"(,"name":)" << Quoted{label.view()} << '}';
  trace_file::append(event.view());
}

void record_end(const Processor& processor, std::string_view why) {
  if (!trace_file::is_open()) return;
  Event event('E', processor);
  event << R"(,"name":)" << Quoted{label_on(processor).data()} << R"(,"args":{"end":")" << why
        << R"("}})";
  trace_file::append(event.view());
}

void record_departure(const Machine& machine) {
  record_end(*machine.processor(), why_it_left(machine));
}

}  // namespace weft::trace
