// Noticing the signals that wait in the kernel, through weft's signalfd. Whoever notices one calls
// above::signals_arrived().
//
// The netpoller has the signalfd too, but nobody polls while every P is busy. So one more thread
// waits for it. That is the process's first thread while it is idle, since only it can see what
// another process aims at the main thread. Otherwise it is sysmon. Never both for long: the kernel
// wakes every such waiter at every signal, also at each trap.
#pragma once

#include "core/model/machine.h"

namespace weft::signal_watch {

// False if the kernel refuses.
bool open();

// The signals to notice.
void choose(uint64_t set);

// Has sysmon look once. Safe in a signal handler.
void look_soon();

// The first thread's sleep. Returns once it is woken.
void watch_until_woken(Machine& first_thread);

// Whether sysmon must wait for the signalfd in its next sleep.
bool falls_to_sysmon();
// For sysmon. True once after each look_soon().
bool take_request();

}  // namespace weft::signal_watch
