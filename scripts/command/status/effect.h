// A guess at whether weft pays, from what its counters did in a while. Only `weft compare` knows.
#pragma once

#include <string>

#include "core/observe/counts.h"

namespace weft::command {

struct Effect {
  std::string_view verdict;  // idle, helping, costing or neutral
  std::string sentence;
};

// The process has used `cpu_time` in the `length` of time between the two counts.
Effect estimate_effect(const stats::Totals& before, const stats::Totals& after, Nanos cpu_time,
                       Nanos length);

}  // namespace weft::command
