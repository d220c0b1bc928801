#include "core/threads/sysmon_mailbox.h"

namespace weft::sysmon {
namespace {

struct Request {
  void (*function)(void*);
  void* argument;
  Machine* from;
  std::atomic<bool> done{false};
};

alignas(64) constinit std::atomic<bool> asleep{false};
alignas(64) constinit std::atomic<bool> garbage{false};
constinit std::atomic<Request*> pending{nullptr};
constinit Machine* thread = nullptr;  // set at activation

}  // namespace

int32_t tid() { return thread->tid(); }

bool is_asleep() { return asleep.load(); }

void notice_activity() {
  if (asleep.load() && asleep.exchange(false)) wake();
}

void notice_garbage() {
  if (!garbage.load(relaxed) && !garbage.exchange(true)) notice_activity();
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

void set_thread(Machine& machine) { thread = &machine; }

void serve_request() {
  Request* request = pending.exchange(nullptr);
  if (request == nullptr) return;
  const solo::Player player;
  request->function(request->argument);
  Machine& from = *request->from;
  request->done.store(true, release);
  from.sleeper.wake();
}

void set_asleep() { asleep.store(true); }
bool clear_asleep() { return asleep.exchange(false); }

bool has_garbage() { return garbage.load(); }
void clear_garbage() { garbage.store(false); }

}  // namespace mailbox
}  // namespace weft::sysmon
