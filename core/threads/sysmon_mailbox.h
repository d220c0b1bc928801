// What other threads can tell sysmon, or ask of it. core/monitor/sysmon.h says what it does.
//
// sysmon never sleeps through work. Each side writes, and then reads what the other wrote:
//   an M:    take the last idle P, or note garbage    read `asleep`
//   sysmon:  set `asleep`                             count the idle Ps, and look for garbage
#pragma once

#include "core/model/machine.h"

namespace weft::sysmon {

// Its thread always has the process's original kernel state.
int32_t tid();

// Starts its next round now. Safe in a signal handler.
inline void wake() { own::post(Own::wake_sysmon); }

// It has stopped its ticks.
bool is_asleep();
// Ends such a sleep.
void notice_activity();
// There is memory to give back in a while.
void notice_garbage();

// Runs the function on sysmon's thread, and waits for it.
void run(void (*function)(void*), void* argument);

// The rest is for sysmon itself.
namespace mailbox {

void set_thread(Machine& machine);
void serve_request();

void set_asleep();
// False if notice_activity() has ended the sleep.
bool clear_asleep();

bool has_garbage();
void clear_garbage();

}  // namespace mailbox
}  // namespace weft::sysmon
