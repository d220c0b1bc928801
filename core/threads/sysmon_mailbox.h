// What other threads can tell sysmon, or ask of it. core/monitor/sysmon.h says what it does.
//
// sysmon never sleeps through work. Each side writes, and then reads what the other wrote:
//   an M:    take the last idle P, or note garbage    read `asleep`
//   sysmon:  set `asleep`                             count the idle Ps, and look for garbage
// It has nothing to do within the first tick, so the M only sets an alarm for it. If the Ps are
// idle again before that, a worker calls the alarm off, and then counts the idle Ps in its stead.
#pragma once

#include "core/model/machine.h"

namespace weft::sysmon {

// Its thread always has the process's original kernel state.
int32_t tid();

// Starts its next round now. Safe in a signal handler.
inline void wake() { own::post(Own::wake_sysmon); }

// It has stopped its ticks.
bool is_asleep();
// Ends such a sleep within a tick.
void notice_activity();
// Undoes that. If this returns true, the caller must notice any activity again.
bool call_off_alarm();
// There is memory to give back in a while.
void notice_garbage();

// Runs the function on sysmon's thread, and waits for it.
void run(void (*function)(void*), void* argument);

// Counts a child process in the same memory in, and out: see above::look_for_missed_wakes().
void watch_child();
void stop_watching_child();

// Makes `successor`, which may be null, do its work. Returns once its present thread has ended.
void hand_over_to(Machine* successor);

// The rest is for sysmon itself.
namespace mailbox {

// False while a new thread waits for its turn, and again once that is over.
bool is_on_duty(const Machine& machine);
bool watches_child();
void serve_request();

void set_asleep();
// False if there has been activity.
bool clear_asleep();

bool has_garbage();
void clear_garbage();

}  // namespace mailbox
}  // namespace weft::sysmon
