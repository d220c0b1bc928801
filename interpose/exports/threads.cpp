// The functions through which a process gets its first thread. All but pthread_create start theirs
// inside glibc, out of the exports' sight.
#include "core/base/lasting.h"
#include "interpose/activation/activate.h"
#include "interpose/exports/chaos.h"
#include "interpose/exports/door.h"
#include "interpose/libc/libc.h"
#include "interpose/objects/objects.h"
#include "shims/task/task.h"

namespace {

using weft::libc;

// A signal handler may send weft back to being dormant, until the creation has begun.
template <class Create>
int creating_thread(Create create) {
  for (;; weft::thread_is_coming()) {
    if (weft::Fiber* fiber = weft::calling_fiber()) [[likely]] {
      weft::StackUse& stacks = task_of(*fiber).stacks;
      stacks.begin_creating();
      const bool is_served = weft::calling_fiber() != nullptr;
      const int result = is_served ? create() : 0;
      stacks.end_creating();
      if (is_served) return weft::chaos_may_switch(result);
    }
    if (!weft::can_activate_now()) {
      const int result = create();
      if (result == 0) weft::thread_is_coming();  // finds that thread, and stands aside
      return result;
    }
  }
}

// glibc copies its defaults under a lock for each thread that names no attributes. Until the
// program changes them they are only a stack size and a guard, so one copy will do.
enum class Defaults : uint8_t { unread, being_read, copied, changed };
WEFT_LASTING std::atomic<Defaults> defaults{Defaults::unread};
WEFT_LASTING pthread_attr_t default_attributes{};

const pthread_attr_t* or_defaults(const pthread_attr_t* attributes) {
  const bool is_wrapped = !weft::patch::in_libc(weft::sys::word(libc.pthread_create));
  if (attributes != nullptr || is_wrapped) return attributes;
  Defaults seen = defaults.load(weft::acquire);
  if (seen == Defaults::unread && defaults.compare_exchange_strong(seen, Defaults::being_read) &&
      pthread_getattr_default_np(&default_attributes) == 0) {
    seen = Defaults::being_read;
    defaults.compare_exchange_strong(seen, Defaults::copied);
  }
  return seen == Defaults::copied ? &default_attributes : nullptr;
}

void notified_by(const sigevent* event) {
  if (event != nullptr && event->sigev_notify == SIGEV_THREAD) weft::thread_is_coming();
}

}  // namespace

WEFT_EXPORT(int, pthread_create,
            (pthread_t * thread, const pthread_attr_t* attributes, void* (*run)(void*),
             void* arg)) {
  return creating_thread(
      [&] { return libc.pthread_create(thread, or_defaults(attributes), run, arg); });
}

WEFT_EXPORT(int, pthread_setattr_default_np, (const pthread_attr_t* attributes)) {
  defaults.store(Defaults::changed);
  return libc.pthread_setattr_default_np(attributes);
}

WEFT_EXPORT(int, thrd_create, (thrd_t * thread, thrd_start_t run, void* arg)) {
  return creating_thread([&] { return libc.thrd_create(thread, run, arg); });
}

WEFT_EXPORT(int, timer_create, (clockid_t clock, sigevent* event, timer_t* timer)) {
  notified_by(event);
  return libc.timer_create(clock, event, timer);
}

WEFT_EXPORT(int, mq_notify, (mqd_t queue, const sigevent* event)) {
  notified_by(event);
  return libc.mq_notify(queue, event);
}

#define STARTS_THREADS(name, parameters, arguments) \
  WEFT_EXPORT(int, name, parameters) {              \
    weft::thread_is_coming();                       \
    return libc.name arguments;                     \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define AIO_FAMILY(suffix)                                                               \
  STARTS_THREADS(aio_read##suffix, (aiocb##suffix * request), (request))                 \
  STARTS_THREADS(aio_write##suffix, (aiocb##suffix * request), (request))                \
  STARTS_THREADS(aio_fsync##suffix, (int how, aiocb##suffix* request), (how, request))   \
  STARTS_THREADS(lio_listio##suffix,                                                     \
                 (int mode, aiocb##suffix* const* requests, int count, sigevent* event), \
                 (mode, requests, count, event))
// NOLINTEND(bugprone-macro-parentheses)

AIO_FAMILY()
AIO_FAMILY(64)
STARTS_THREADS(getaddrinfo_a, (int mode, gaicb** requests, int count, sigevent* event),
               (mode, requests, count, event))
