#include "scripts/command/compare/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::command {

namespace {

// A difference counts only if it is both worth having and clear of the noise.
constexpr double kSmallestGain = 1.05;

// Student's t for 95% confidence. The degrees of freedom are those of one series, the least that
// Welch's test can give, and the last entry errs on the safe side for any more.
double critical_t(size_t runs) {
  constexpr std::array kByFreedom{12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26};
  return kByFreedom[std::min(runs - 1, kByFreedom.size()) - 1];
}

double standard_error(const Samples& samples) {
  return standard_deviation(samples) / std::sqrt(samples.size());
}

// A busy machine can spread the runs so widely that the t-test doubts even a tenfold difference.
bool far_apart(const Samples& one, const Samples& other) {
  return std::ranges::min(one) > 2 * std::ranges::max(other) ||
         std::ranges::min(other) > 2 * std::ranges::max(one);
}

bool beats(const Plan& plan, const Series& winner, const Series& loser) {
  const double distance = std::abs(mean(winner.scores()) - mean(loser.scores()));
  const double noise = std::hypot(standard_error(winner.scores()), standard_error(loser.scores()));
  const bool clear = distance > critical_t(winner.scores().size()) * noise ||
                     far_apart(winner.scores(), loser.scores());
  return clear && gain(plan, winner, loser) >= kSmallestGain;
}

// Even one core takes the same time: the mark of a program that stops by the clock.
bool looks_time_bound(const Plan& plan, const Results& results) {
  const auto is_level = [&](const Series& series) {
    return std::abs(gain(plan, series, results.kernel) - 1) < 0.03;
  };
  return !plan.metric && mean(results.kernel.seconds) >= 1 && is_level(results.one_core) &&
         is_level(results.fibers);
}

// A figure of zero leaves no ratio.
std::string times(double ratio) {
  return std::isinf(ratio) ? "immeasurably" : fmt::format("{:.2f} times", ratio);
}

std::string no_gain_text(const Plan& plan, const Results& results) {
  if (gain(plan, results.fibers, results.kernel) >= kSmallestGain) {
    return "no gain that stands out from the spread of the runs; more --runs may settle it.";
  }
  std::string text = "no gain: fibers and kernel threads are within 5% of each other.";
  if (looks_time_bound(plan, results)) {
    text += " If it runs for a fixed time, compare a figure that it prints, with --metric.";
  }
  return text;
}

}  // namespace

double mean(const Samples& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size();
}

double standard_deviation(const Samples& samples) {
  const double centre = mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  return std::sqrt(squares / (samples.size() - 1));
}

double gain(const Plan& plan, const Series& series, const Series& baseline) {
  const double ours = mean(series.scores());
  const double theirs = mean(baseline.scores());
  if (ours == theirs) return 1;
  return plan.lower_is_better ? theirs / ours : ours / theirs;
}

Verdict judge(const Plan& plan, const Results& results) {
  const auto& [kernel, one_core, fibers, unit, inactive] = results;
  if (!inactive.empty()) return {"not_active", "weft was not active: " + inactive + '.'};
  if (const double loss = gain(plan, kernel, fibers); loss >= kSmallestGain) {
    const std::string slower = times(loss) + " slower than kernel threads";
    if (beats(plan, kernel, fibers)) return {"slower", "no gain: fibers are " + slower + '.', true};
    return {"no_gain",
            "likely a loss: fibers were " + slower +
                ", but the runs spread too widely to be sure; more --runs may settle it.",
            true};
  }
  if (!beats(plan, fibers, kernel)) return {"no_gain", no_gain_text(plan, results)};
  std::string text =
      fmt::format("fibers are {} faster than kernel threads", times(gain(plan, fibers, kernel)));
  if (!beats(plan, fibers, one_core)) {
    text += ", but kernel threads on one core (taskset) do as well";
  } else if (beats(plan, one_core, kernel)) {
    text += fmt::format(", and {} faster than kernel threads on one core",
                        times(gain(plan, fibers, one_core)));
  }
  return {"faster", text + '.'};
}

}  // namespace weft::command
