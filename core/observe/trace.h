// WEFT_TRACE: which fiber held each P when, as events in Chrome's JSON format.
//
// Only the holder of a P writes to its track, so each track's events are in order. A slice is a
// begin and an end rather than one complete event, so that a crash leaves the last one in the file.
#pragma once

#include "core/model/machine.h"

namespace weft::trace {

// At activation, once the Ps exist.
void start();

// Written by start() alone. Tracing turns direct switches off, so they need not test it.
inline constinit bool enabled = false;

[[gnu::cold]] void record_begin(const Processor& processor, Fiber& fiber);
[[gnu::cold]] void record_end(const Processor& processor, std::string_view why);
[[gnu::cold]] void record_departure(const Machine& machine);

// The fiber starts to run on the M's P, if it has one.
inline void fiber_arrives(const Machine& machine, Fiber& fiber) {
  if (enabled && machine.processor() != nullptr) record_begin(*machine.processor(), fiber);
}

// A fiber has left the M, and its departure is yet to be finished.
inline void fiber_departed(const Machine& machine) {
  if (enabled && machine.processor() != nullptr) record_departure(machine);
}

// The P is about to be released, while its fiber stays in the kernel.
inline void handed_off(const Processor& processor) {
  if (enabled) record_end(processor, "hand-off");
}

inline void placed(const Processor& processor) {
  if (enabled) record_end(processor, "placed");
}

}  // namespace weft::trace
