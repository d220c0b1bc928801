#include "shims/procfs/text.h"

#include <algorithm>
#include "core/observe/cpu_time.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/signal/signal.h"
#include "shims/task/task.h"
#include "shims/task/threads.h"

namespace weft::proc {
namespace {

using namespace std::string_view_literals;

constexpr Nanos kClockTick = 10 * kMillisecond;
constexpr SignalSet kSignalsInStat = 0x7fffffff;

// Numbered as in proc(5).
enum StatField : int {
  kState = 3,
  kUserTime = 14,
  kSystemTime = 15,
  kThreads = 20,
  kPending = 31,
  kBlocked = 32,
  kIgnored = 33,
  kHandled = 34,
};

bool is_sleeping(const Fiber& fiber) {
  const Machine* machine = machine_running(fiber);
  return fiber.parking.is_asleep() || (machine != nullptr && machine->call.read().in_call());
}

void write_set(SignalSet set, TextWriter& out) {
  for (int shift = 60; shift >= 0; shift -= 4) out << "0123456789abcdef"[set >> shift & 15];
}

void write_escaped(std::string_view name, TextWriter& out) {
  for (const char character : name) {
    if (character == '\n' || character == '\\') out << '\\';
    out << (character == '\n' ? 'n' : character);
  }
}

}  // namespace

void rewrite_stat(Subject subject, std::string_view original, TextWriter& out) {
  Fiber& fiber = subject.fiber;
  const Task& task = task_of(fiber);
  const Nanos used = cpu_time_of(fiber);
  const Nanos in_kernel = std::min(system_time_of(fiber), used);
  const size_t name_end = original.rfind(')') + 1;  // a name may hold anything
  if (subject.has_ended) {
    out << std::string_view(original.data(), name_end);
  } else {
    out << real_tids::known_tid(fiber) << " (" << task.identity.name_as_text() << ')';
  }
  original.remove_prefix(name_end);
  take_prefix(original, " ");
  for (int field = kState; !original.empty(); ++field) {
    const std::string_view value = take_until(original, ' ');
    out << ' ';
    switch (subject.has_ended && field != kThreads ? 0 : field) {
      case kState: out << (is_sleeping(fiber) ? 'S' : 'R'); break;
      case kUserTime:
        subject.is_whole_process ? out << value : out << (used - in_kernel) / kClockTick;
        break;
      case kSystemTime:
        subject.is_whole_process ? out << value : out << in_kernel / kClockTick;
        break;
      case kThreads: out << live_threads.count_with_main(); break;
      case kPending: out << (task.signals.pending.set() & kSignalsInStat); break;
      case kBlocked: out << (task.signals.mask.blocked() & kSignalsInStat); break;
      case kIgnored: out << (signals::dispositions().ignored & kSignalsInStat); break;
      case kHandled: out << (signals::dispositions().handled & kSignalsInStat); break;
      default: out << value;
    }
  }
}

void rewrite_status(Subject subject, std::string_view original, TextWriter& out) {
  Fiber& fiber = subject.fiber;
  const Task& task = task_of(fiber);
  while (!original.empty()) {
    std::string_view value = take_until(original, '\n');
    std::string_view key = take_until(value, '\t');
    out << key << '\t';
    if (subject.has_ended && key != "Threads:") key = {};
    if (key == "Name:") {
      write_escaped(task.identity.name_as_text(), out);
    } else if (key == "State:") {
      out << (is_sleeping(fiber) ? "S (sleeping)"sv : "R (running)"sv);
    } else if ((key == "Pid:" || key == "NSpid:") && real_tids::has_made_up_tid(fiber)) {
      out << fiber.id();
    } else if (key == "Threads:") {
      out << live_threads.count_with_main();
    } else if (key == "SigPnd:") {
      write_set(task.signals.pending.set(), out);
    } else if (key == "SigBlk:") {
      write_set(task.signals.mask.blocked(), out);
    } else if (key == "SigIgn:") {
      write_set(signals::dispositions().ignored, out);
    } else if (key == "SigCgt:") {
      write_set(signals::dispositions().handled, out);
    } else {
      out << value;
    }
    out << '\n';
  }
}

void rewrite_io(Subject subject, std::string_view original, TextWriter& out) {
  Machine* home = subject.is_whole_process ? nullptr : subject.fiber.home();
  while (!original.empty()) {
    std::string_view value = take_until(original, '\n');
    const std::string_view key = take_until(value, ' ');
    uint64_t own = 0;
    if (home != nullptr && key == "wchar:") own = std::atomic_ref(home->own_writes.bytes).load();
    if (home != nullptr && key == "syscw:") own = std::atomic_ref(home->own_writes.calls).load();
    out << key << ' ' << std::max<int64_t>(take_number(value) - own, 0) << '\n';
  }
}

}  // namespace weft::proc
