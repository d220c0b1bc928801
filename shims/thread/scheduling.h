// Bindings for affinity, scheduling or memory policy that begin or end with no call of the fiber's.
#pragma once

#include "core/model/fiber.h"

namespace weft {

// For the fiber itself, on its way out of weft. True if its kernel state is the process's again,
// so that it is no longer bound. It is then still at home.
bool end_binding_if_restored(Fiber& fiber);

// Whether that may succeed, or a real-time policy has come from outside. For anyone.
bool should_look_at_binding(const Fiber& fiber);

bool differs_from_workers(int32_t tid);

// Another process can change the scheduling of a home, as renice and taskset do. This binds the
// fiber if its home now differs from the workers.
void follow_outside_changes(Fiber& fiber);

// The same, at most once in each tick of the kernel's.
void follow_outside_changes_now_and_then(Fiber& fiber);

// Whether the kernel thread has a real-time policy. Fibers cannot wake in order of priority, or
// lend it.
bool is_real_time(int32_t tid);

}  // namespace weft
