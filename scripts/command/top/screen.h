// The terminal, by ncurses, for as long as this lives.
#pragma once

#include "scripts/command/top/table.h"

struct screen;

namespace weft::command {

class Screen {
 public:
  // Fails if the terminal is of no known type.
  Screen(std::string title, Arrangement arrangement);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  void show(std::vector<ThreadRow> threads);
  // Obeys the keys that come within that time. False once the user has quit.
  bool serve_keys(Nanos length);

 private:
  void obey(int key);
  void draw();

  ::screen* terminal_;
  std::string title_;
  Arrangement arrangement_;
  std::vector<ThreadRow> threads_;
  Table table_{threads_, arrangement_};
  int64_t first_line_ = 0;
};

}  // namespace weft::command
