// What the figures of a comparison allow us to say.
#pragma once

#include <string>

#include "scripts/command/compare/plan.h"

namespace weft::command {

double mean(const Samples& samples);
double standard_deviation(const Samples& samples);

// Each run's total, divided by its number of operations.
Samples per_operation(Samples totals, const Series& series);

// How many times better `series` is than `baseline`. Not finite if a metric was zero.
double gain(const Criterion& by, const Series& series, const Series& baseline);

struct Verdict {
  std::string key;  // "faster", "slower", "no_gain" or "not_active"
  std::string text;
  bool is_likely_loss = false;  // also where the runs are too few or too spread to say "slower"
};

Verdict judge(const Criterion& by, const Results& results);

}  // namespace weft::command
