// Condition variables.
//
// A fiber that waits on a private cond with a plain mutex waits in the table, under the cond's
// address, and leaves no trace in the cond. So a signal with no waiter takes no lock, and the cond
// may be destroyed as soon as its waiters are woken. Every other wait is glibc's, and a signal goes
// on to glibc if the cond counts such waiters.
//
// No lost wakeups: a waiter joins the table before it unlocks the mutex, and a signaller that must
// reach it has locked that mutex since.
#pragma once

namespace weft {

// Finds where this glibc keeps a cond's flags and its count of waiters. False if it cannot.
bool learn_cond_layout();

}  // namespace weft
