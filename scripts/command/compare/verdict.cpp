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

bool beats(const Criterion& by, const Series& winner, const Series& loser) {
  const double distance = std::abs(mean(by.scores(winner)) - mean(by.scores(loser)));
  const double noise =
      std::hypot(standard_error(by.scores(winner)), standard_error(by.scores(loser)));
  const bool clear = distance > critical_t(by.scores(winner).size()) * noise ||
                     far_apart(by.scores(winner), by.scores(loser));
  return clear && gain(by, winner, loser) >= kSmallestGain;
}

// Even one core takes the same time: the mark of a program that stops by the clock.
bool looks_time_bound(const Criterion& by, const Results& results) {
  const auto is_level = [&](const Series& series) {
    return std::abs(gain(by, series, results.kernel) - 1) < 0.03;
  };
  return by.is_time() && mean(results.kernel.seconds) >= 1 && is_level(results.one_core) &&
         is_level(results.fibers);
}

// A figure of zero leaves no ratio.
std::string times(double ratio) {
  return std::isinf(ratio) ? "immeasurably" : fmt::format("{:.2f} times", ratio);
}

std::string no_gain_text(const Criterion& by, const Results& results) {
  if (gain(by, results.fibers, results.kernel) >= kSmallestGain) {
    return "no gain that stands out from the spread of the runs; more --runs may settle it.";
  }
  std::string text = "no gain: fibers and kernel threads are within 5% of each other.";
  if (looks_time_bound(by, results)) {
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

Samples per_operation(Samples totals, const Series& series) {
  std::ranges::transform(totals, series.operations, totals.begin(), std::divides{});
  return totals;
}

double gain(const Criterion& by, const Series& series, const Series& baseline) {
  const double ours = mean(by.scores(series));
  const double theirs = mean(by.scores(baseline));
  if (ours == theirs) return 1;
  return by.lower_is_better() ? theirs / ours : ours / theirs;
}

Verdict judge(const Criterion& by, const Results& results) {
  const auto& [kernel, one_core, fibers, units, inactive] = results;
  if (!inactive.empty()) return {"not_active", "weft was not active: " + inactive + '.'};
  if (const double loss = gain(by, kernel, fibers); loss >= kSmallestGain) {
    const std::string slower = times(loss) + " slower than kernel threads";
    if (beats(by, kernel, fibers)) return {"slower", "no gain: fibers are " + slower + '.', true};
    return {"no_gain",
            "likely a loss: fibers were " + slower +
                ", but the runs spread too widely to be sure; more --runs may settle it.",
            true};
  }
  if (!beats(by, fibers, kernel)) return {"no_gain", no_gain_text(by, results)};
  std::string text =
      fmt::format("fibers are {} faster than kernel threads", times(gain(by, fibers, kernel)));
  if (!beats(by, fibers, one_core)) {
    text += ", but kernel threads on one core (taskset) do as well";
  } else if (beats(by, one_core, kernel)) {
    text += fmt::format(", and {} faster than kernel threads on one core",
                        times(gain(by, fibers, one_core)));
  }
  return {"faster", text + '.'};
}

}  // namespace weft::command
