// The threads of one interval, in order and as lines of text. A line is made only when it is shown.
#pragma once

#include "scripts/command/top/watch.h"

namespace weft::command {

enum class Order : uint8_t { cpu, delay, tid, name, state };
// By that. On the screen, the first letter of each is its key.
inline constexpr std::array<std::string_view, 5> kOrders{"cpu", "delay", "tid", "name", "state"};

struct Arrangement {
  Order order = Order::cpu;
  bool by_name = false;  // one line for all the threads of a name
};

class Table {
 public:
  Table(const std::vector<ThreadRow>& threads, Arrangement arrangement);

  [[nodiscard]] const std::string& summary() const { return summary_; }
  [[nodiscard]] std::string heading() const;
  [[nodiscard]] size_t size() const { return lines_.size(); }
  [[nodiscard]] std::string line(size_t index) const;

 private:
  struct Line {
    const ThreadRow* shown;  // of a group, the thread that is nearest to running
    size_t threads;
    double cpu;
    double delay;
  };

  void group();
  void sort(Order order);

  bool by_name_;
  std::string summary_;
  std::vector<Line> lines_;
};

}  // namespace weft::command
