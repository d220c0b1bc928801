// A library that is linked without libc, so that it names the timer calls without versions. The
// old and the new version of those calls differ in what a timer_t holds.
#include <signal.h>
#include <time.h>

int make_timer(struct sigevent* event, timer_t* timer) {
  return timer_create(CLOCK_MONOTONIC, event, timer);
}

int set_timer(timer_t timer, const struct itimerspec* setting) {
  return timer_settime(timer, 0, setting, nullptr);
}
