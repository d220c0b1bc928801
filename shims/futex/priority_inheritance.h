// Priority-inheriting futexes that no other process can reach. The word holds its owner's id, and
// an unlock hands it to the waiter that came first. No priority is lent.
//
// Results are those of futex(2). The caller has validated the addresses.
#pragma once

#include "core/model/fiber.h"

namespace weft::futex::pi {

// `tid` is what the word is to hold for the caller.
long lock(uint32_t* word, uint32_t tid, Deadline deadline);
long try_lock(uint32_t* word, uint32_t tid);
long unlock(uint32_t* word);

long wait_for_requeue(const uint32_t* source, uint32_t expected, uint32_t* word, uint32_t tid,
                      Deadline deadline);
long requeue(const uint32_t* source, uint32_t expected, uint32_t* word, int limit);

// For an exiting fiber: gives up one futex that it owns, or all of those that have waiters.
void abandon(uint32_t* word);
void release_all(Fiber& fiber);

}  // namespace weft::futex::pi
