// What `weft compare` has been asked to measure, and what it finds.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "scripts/command/compare/metric.h"
#include "scripts/command/preload.h"

namespace weft::command {

struct Plan {
  Preload preload;
  std::vector<Metric> metrics;
  // How many operations a run makes: a fixed number, or one that it prints. At most one is set.
  std::optional<double> fixed_operations;
  std::optional<Metric> printed_operations;
  // Shell commands. With a load, the command is a server.
  std::optional<std::string> prepare, load, ready, warmup_load;
  std::chrono::seconds limit;
};

struct Variant {
  std::string_view key;  // in JSON
  std::string_view label;
  bool on_one_core;
  bool on_fibers;
};

inline constexpr Variant kKernel{"kernel", "kernel threads", false, false};
inline constexpr Variant kOneCore{"one_core", "kernel threads, one core", true, false};
inline constexpr Variant kFibers{"fibers", "fibers", false, true};

// One figure of each run.
using Samples = std::vector<double>;

struct Series {
  Variant variant;
  Samples seconds{};               // of the command, or of the load
  Samples cpu_seconds{};           // of the command, or of the server under the load
  Samples memory_bytes{};          // the peak, of the command or of the server
  Samples operations{};            // empty unless they are counted
  std::vector<Samples> metrics{};  // for each of the plan's
};

// The unit of a metric's samples: that of its first figure, into which the others are converted.
class MetricUnit {
 public:
  // Empty if the figure is of another kind than the first.
  std::optional<double> convert(const Quantity& figure) {
    const std::optional<double> number = figure.in(first_ ? *first_ : first_.emplace(figure.unit));
    has_mattered_ = has_mattered_ || number != figure.number;
    return number;
  }

  // Empty if what followed the first figure was no unit, but just the next word.
  [[nodiscard]] std::string name() const {
    return first_ && (has_mattered_ || has_scale(*first_)) ? *first_ : "";
  }

 private:
  std::optional<std::string> first_;
  bool has_mattered_ = false;
};

struct Results {
  Series kernel{kKernel};
  Series one_core{kOneCore};
  Series fibers{kFibers};
  std::vector<MetricUnit> units;  // for each of the plan's metrics
  std::string inactive;           // why a run that should have used fibers did not

  [[nodiscard]] std::array<const Series*, 3> all() const { return {&kernel, &one_core, &fibers}; }
};

// What the variants are judged by: one of the metrics, or the time if there is none.
struct Criterion {
  const Plan& plan;
  size_t index = 0;

  [[nodiscard]] bool is_time() const { return plan.metrics.empty(); }
  [[nodiscard]] bool lower_is_better() const {
    return is_time() || plan.metrics[index].lower_is_better;
  }
  [[nodiscard]] const Samples& scores(const Series& series) const {
    return is_time() ? series.seconds : series.metrics[index];
  }
};

}  // namespace weft::command
