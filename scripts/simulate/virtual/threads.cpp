#include "scripts/simulate/virtual/threads.h"

#include <deque>
#include <queue>
#include <vector>

namespace weft::simulation {
namespace {

using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;

constexpr Nanos kKernelSlice = 3 * kMillisecond;
constexpr Nanos kInterruptDelay = kMicrosecond;
constexpr int32_t kFirstTid = 1000;

struct Event {
  Nanos time;
  uint64_t order;
  void (*act)(void*, uint64_t);  // null: `subject` is a thread that goes on
  void* subject;
  uint64_t mark;

  bool operator<(const Event& other) const {
    return time != other.time ? time > other.time : order > other.order;
  }
};

std::priority_queue<Event> agenda;
uint64_t events_made = 0;
Nanos time_of_act = 0;  // 0 while a thread runs
uintptr_t host_block = 0;

std::deque<Thread> all;
std::vector<Thread*> occupants;  // by core
std::vector<uint32_t> idle_cores;
std::deque<Thread*> waiting;

void resume_at(Thread& thread, Nanos time) { threads::at(time, nullptr, &thread, ++thread.turn); }

void arrive(Transfer from) {
  if (from.data != nullptr) static_cast<Thread*>(from.data)->context = from.fctx;
}

// Returns when the current thread's own event has come.
void follow_agenda() {
  for (;;) {
    check(!agenda.empty(), "every simulated thread waits for ever");
    const Event event = agenda.top();
    agenda.pop();
    threads::next_event = agenda.empty() ? kNever : agenda.top().time;
    if (event.act != nullptr) {
      time_of_act = event.time;
      event.act(event.subject, event.mark);
      time_of_act = 0;
    } else if (auto* next = static_cast<Thread*>(event.subject); next->turn == event.mark) {
      next->clock = std::max(next->clock, event.time);
      if (next != current) arrive(jump_fcontext(next->context, std::exchange(current, next)));
      return;
    }
  }
}

void put_on_core(Thread& thread, uint32_t core, Nanos time) {
  occupants[core] = &thread;
  thread.core = core;
  thread.state = Thread::State::on_core;
  thread.on_core_since = time;
  resume_at(thread, time);
}

void leave_core(Thread::State state) {
  Thread& thread = *current;
  thread.last_run = thread.clock - thread.on_core_since;
  thread.earlier_cpu_time += thread.last_run;
  thread.state = state;
  thread.must_yield = false;
  ++thread.turn;
  occupants[thread.core] = nullptr;
  if (waiting.empty()) return idle_cores.push_back(thread.core);
  put_on_core(*waiting.front(), thread.core, thread.clock + costs.thread_switch);
  waiting.pop_front();
}

// As in Linux, it prefers its last core, and one that runs briefly preempts one that runs on.
void find_core(Thread& thread) {
  const Nanos time = threads::present();
  Thread* rival = occupants[thread.core];
  if (!idle_cores.empty()) {
    const uint32_t core = rival == nullptr ? thread.core : idle_cores.back();
    std::erase(idle_cores, core);
    return put_on_core(thread, core, time + costs.wake_delay);
  }
  thread.state = Thread::State::wants_core;
  ++thread.turn;
  if (rival->must_yield || time - rival->on_core_since < 2 * thread.last_run) {
    return waiting.push_back(&thread);
  }
  waiting.push_front(&thread);
  rival->must_yield = true;
  threads::interrupt(*rival);
}

void thread_main(Transfer from) {
  arrive(from);
  set_thread_pointer(current->thread_pointer);
  is_charging = true;
  current->entry(current->argument);
}

Thread& make_thread(void (*entry)(void*), void* argument, void* top, uintptr_t thread_pointer) {
  Thread& thread = all.emplace_back();
  thread.tid = kFirstTid + static_cast<int32_t>(all.size()) - 1;
  thread.context = make_fcontext(top, 0, thread_main);
  thread.entry = entry;
  thread.argument = argument;
  thread.thread_pointer = thread_pointer;
  return thread;
}

}  // namespace

InsideModel::InsideModel() {
  is_charging = false;
  current->thread_pointer = thread_pointer();
  set_thread_pointer(host_block);
}

InsideModel::~InsideModel() {
  set_thread_pointer(current->thread_pointer);
  is_charging = true;
}

namespace threads {

void boot(uint32_t cores, void (*entry)(void*), void* top) {
  host_block = thread_pointer();
  occupants.resize(cores);
  for (uint32_t core = cores - 1; core > 0; --core) idle_cores.push_back(core);
  current = &make_thread(entry, nullptr, top, host_block);
  current->clock = kSecond;
  put_on_core(*current, 0, current->clock);
  ++current->turn;
  jump_fcontext(current->context, nullptr);
  __builtin_unreachable();
}

Thread& start(void (*entry)(void*), void* argument, void* top, uintptr_t thread_pointer) {
  Thread& thread = make_thread(entry, argument, top, thread_pointer);
  thread.core = thread.tid % occupants.size();
  find_core(thread);
  return thread;
}

Thread* find(int32_t tid) {
  const size_t index = tid - kFirstTid;
  return index < all.size() ? &all[index] : nullptr;
}

Nanos cpu_time_of(const Thread& thread) {
  const bool runs = thread.state == Thread::State::on_core;
  return thread.earlier_cpu_time + (runs ? std::max(present() - thread.on_core_since, 0L) : 0);
}

Nanos cpu_time_of_all() {
  Nanos sum = 0;
  for (const Thread& thread : all) sum += cpu_time_of(thread);
  return sum;
}

void at(Nanos time, void (*act)(void*, uint64_t), void* subject, uint64_t mark) {
  agenda.push({time, events_made++, act, subject, mark});
  next_event = agenda.top().time;
}

Nanos present() { return time_of_act != 0 ? time_of_act : current->clock; }

bool wake(Thread& thread) {
  if (thread.state != Thread::State::blocked) return false;
  if (time_of_act == 0) current->clock += costs.wake;
  find_core(thread);
  return true;
}

void interrupt(Thread& thread) {
  if (!std::exchange(thread.is_computing, false)) return;
  at(present() + kInterruptDelay, nullptr, &thread, thread.turn);
}

void catch_up() {
  if (next_event < current->clock) {
    resume_at(*current, current->clock);
    follow_agenda();
  }
  if (current->must_yield || current->clock - current->on_core_since > kKernelSlice) yield();
}

bool block(Nanos deadline) {
  Thread& thread = *current;
  ++thread.sleeps;
  thread.has_timed_out = false;
  if (deadline != kNever) thread.clock += costs.timer;
  leave_core(Thread::State::blocked);
  const auto time_out = [](void* subject, uint64_t turn) {
    auto& sleeper = *static_cast<Thread*>(subject);
    if (sleeper.turn == turn) sleeper.has_timed_out = wake(sleeper);
  };
  if (deadline != kNever) at(std::max(deadline, thread.clock), time_out, &thread, thread.turn);
  follow_agenda();
  if (thread.has_timed_out) thread.clock += costs.timer;
  return !thread.has_timed_out;
}

void yield() {
  current->must_yield = false;
  if (waiting.empty()) return;
  leave_core(Thread::State::wants_core);
  waiting.push_back(current);
  follow_agenda();
}

// The event for its end and one for an interrupt share a turn, and the earlier voids the other.
Nanos compute(Nanos length) {
  catch_up();
  Thread& thread = *current;
  if (thread.is_kicked) return length;
  const Nanos end = thread.clock + length;
  thread.is_computing = true;
  resume_at(thread, end);
  follow_agenda();
  thread.is_computing = false;
  ++thread.turn;
  return end - thread.clock;
}

}  // namespace threads
}  // namespace weft::simulation
