#include "scripts/simulate/fibers.h"

#include <sys/timerfd.h>

#include <memory>

#include "core/model/above.h"
#include "core/monitor/start.h"
#include "core/observe/stats.h"
#include "core/sched/placement.h"
#include "scripts/simulate/world.h"
#include "shims/io/readiness.h"
#include "shims/task/task.h"
#include "shims/wait/wait_table.h"

namespace weft {
namespace {

struct Start {
  void (*body)(uint32_t);
  uint32_t argument;
};

Start& start_of(Fiber& fiber) { return fiber.side().guest.as<Start>(); }

wait_table::Key key_of(const std::atomic<uint32_t>& word) {
  return wait_table::key_of(&word, wait_table::KeyKind::private_futex);
}

void leave_weft(Fiber& fiber) {
  if (fiber.needs(kPreempt | kReconsider)) reconsider_place(fiber, Sight::work);
  if (fiber.take(kGiveWay)) give_way();
  fiber.enter_program();
}

}  // namespace

void above::machine_started(Machine& machine) { simulation::world::machine_started(machine); }

void above::fiber_started(Fiber& fiber) {
  start_of(fiber).body(start_of(fiber).argument);
  exit_fiber();
}

void above::fiber_ended(Fiber&) {}
bool above::can_serve_again(uint32_t) { return false; }
bool above::may_be_placed(Fiber&) { return true; }
void above::signals_arrived() {}
void above::look_at_homes(bool) {}
void above::look_at_own_home(Machine&) {}
void above::look_for_missed_wakes() {}
bool above::trim() { return false; }
std::string_view above::name_of(Fiber&) { return ""; }
const char* above::describe_error(int) { return ""; }

bool signals::due(Fiber&) { return false; }

namespace simulation {

void activate(uint32_t cores) {
  if (const char* problem = vectors::probe()) fail(problem);
  check(wait_table::prepare(), "out of memory");
  if (const char* problem = prepare_scheduler(cores)) fail(problem);
  std::construct_at(&this_task());
  stats::begin_activation();
  start_scheduler();
}

void spawn(void (*body)(uint32_t), uint32_t argument) {
  Fiber* fiber = create_fiber();
  check(fiber != nullptr, "out of memory");
  std::construct_at(&task_of(*fiber));
  start_of(*fiber) = {body, argument};
  launch(*fiber, fiber->side().stack.end(), fiber->own_thread_pointer());
}

void work(Nanos length) {
  Fiber& fiber = this_fiber();
  while (length > 0) {
    leave_weft(fiber);
    length = world::compute(length);
    fiber.enter_weft();
  }
}

void sleep_for(Nanos length) {
  wait_until([] { return false; }, WaitReason::sleep, nullptr, Deadline::after(length));
}

void block_for(Nanos length) {
  const timespec time = to_timespec(length);
  call_blocking({SYS_clock_nanosleep, {CLOCK_MONOTONIC, 0, sys::word(&time)}});
}

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected) {
  wait_table::Waiter waiter(this_fiber(), key_of(word));
  if (wait_table::join(waiter, reinterpret_cast<const uint32_t*>(&word), expected) == 0) {
    wait_table::await(waiter, WaitReason::futex, &word);
  }
}

void futex_wake(const std::atomic<uint32_t>& word, int most) {
  wait_table::wake(key_of(word), most);
}

int open_connection() {
  const auto fd = static_cast<int>(sys::call(SYS_timerfd_create, CLOCK_MONOTONIC, TFD_NONBLOCK));
  check(fd >= 0, "too many open files");
  files::add_created(fd, files::FileKind::tcp, false, files::current_generation());
  return fd;
}

void await_request(int connection) {
  pay_for_write(Partner::other_client);
  files::FileUse use(connection);
  files::FileWait wait(use, files::kInput, WaitReason::read);
  for (uint64_t count = 0; sys::call(SYS_read, use.number(), &count, sizeof count) < 0;) {
    wait.until({});
  }
  pay_for_read(Partner::other_client);
}

}  // namespace simulation
}  // namespace weft
