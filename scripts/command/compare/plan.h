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
  std::optional<Metric> metric;
  bool lower_is_better;              // always, for a time
  std::optional<std::string> load;   // a shell command; if set, the command is a server
  std::optional<std::string> ready;  // a shell command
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
  Samples seconds{};      // of the command, or of the load
  Samples cpu_seconds{};  // of the command, or of the server under the load
  Samples metric{};

  // What the variants are judged by.
  [[nodiscard]] const Samples& scores() const { return metric.empty() ? seconds : metric; }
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
  MetricUnit unit;
  std::string inactive;  // why a run that should have used fibers did not

  [[nodiscard]] std::array<const Series*, 3> all() const { return {&kernel, &one_core, &fibers}; }
};

}  // namespace weft::command
