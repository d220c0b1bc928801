#include "core/threads/sysmon_mailbox.h"

#include <sys/timerfd.h>

namespace weft::sysmon {
namespace {

struct Request {
  void (*function)(void*);
  void* argument;
  Machine* from;
  std::atomic<bool> done{false};
};

enum class Rest : uint8_t { awake, asleep, alarmed };

alignas(64) constinit std::atomic<Rest> rest{Rest::awake};
// Keeps a change between `asleep` and `alarmed` together with the call that makes it true.
alignas(64) constinit SpinLock<Rank::alarm> alarm_lock;
constinit std::atomic<int32_t> notices{0};  // since the alarm was set; only a hint
alignas(64) constinit std::atomic<bool> garbage{false};
constinit std::atomic<Request*> pending{nullptr};
constinit std::atomic<Machine*> thread{nullptr};  // the latest, whose tid stays valid until its end
constinit std::atomic<Machine*> on_duty{nullptr};
constinit std::atomic<uint32_t> children{0};

bool change_alarm(Rest from, Rest to) {
  if (rest.load() != from) return false;
  const Locked locked(alarm_lock);
  if (!rest.compare_exchange_strong(from, to)) return false;
  notices.store(0, relaxed);
  const itimerspec setting{.it_interval = {},
                           .it_value = to_timespec(to == Rest::alarmed ? tuning::kTick : 0)};
  sys::call(SYS_timerfd_settime, own::Pinned()[Own::sysmon_alarm], 0, &setting, nullptr);
  return true;
}

void wake_if_asleep() {
  if (is_asleep() && rest.exchange(Rest::awake) != Rest::awake) wake();
}

}  // namespace

int32_t tid() { return thread.load()->tid(); }

void watch_child() {
  if (children++ == 0) wake();
}

void stop_watching_child() { --children; }

void hand_over_to(Machine* successor) {
  Machine* before = on_duty.exchange(nullptr);
  if (successor != nullptr) thread.store(successor);
  if (before != nullptr) {
    before->mailbox.set_dismissed(true);  // it may not have noticed yet that it was on duty
    before->sleeper.wake();
    wake();
  }
  spin_until([before] {
    return before == nullptr || before->role() != Role::monitor || !before->thread.is_alive();
  });
  on_duty.store(successor);
  if (successor != nullptr) successor->sleeper.wake();
}

bool is_asleep() { return rest.load() != Rest::awake; }

// Switches are slow while sysmon sleeps, so a whole turn of them is worth its wake-up.
void notice_activity() {
  if (!is_asleep() || change_alarm(Rest::asleep, Rest::alarmed)) return;
  if (++notices >= tuning::kTurn) wake_if_asleep();
}

bool call_off_alarm() { return change_alarm(Rest::alarmed, Rest::asleep); }

void notice_garbage() {
  if (!garbage.load(relaxed) && !garbage.exchange(true)) wake_if_asleep();
}

void run(void (*function)(void*), void* argument) {
  Request request{function, argument, &this_machine()};
  spin_until([&] {
    Request* none = nullptr;
    return pending.compare_exchange_strong(none, &request);
  });
  wake();
  while (!request.done.load(acquire)) request.from->sleeper.sleep();
}

namespace mailbox {

bool is_on_duty(const Machine& machine) { return on_duty.load() == &machine; }

bool watches_child() { return children.load() != 0; }

void serve_request() {
  Request* request = pending.exchange(nullptr);
  if (request == nullptr) return;
  const solo::Player player;
  request->function(request->argument);
  Machine& from = *request->from;
  request->done.store(true, release);
  from.sleeper.wake();
}

void set_asleep() { rest.store(Rest::asleep); }
bool clear_asleep() { return rest.exchange(Rest::awake) == Rest::asleep; }

bool has_garbage() { return garbage.load(); }
void clear_garbage() { garbage.store(false); }

}  // namespace mailbox
}  // namespace weft::sysmon
