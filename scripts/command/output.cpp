#include "scripts/command/output.h"

#include <deque>
#include <iostream>

#include "core/base/text.h"
#include "scripts/command/quoting.h"

namespace weft::command {

void for_each_output_line(const fs::path& output,
                          const std::function<void(std::string_view)>& visit) {
  std::ifstream file(output);
  for (std::string line; std::getline(file, line);) {
    std::string_view rest = line;
    do {
      visit(take_until(rest, '\r'));
    } while (!rest.empty());
  }
}

void show_last_lines(const fs::path& output) {
  constexpr size_t kLines = 10;
  constexpr size_t kColumns = 200;
  std::deque<std::string> last;
  for_each_output_line(output, [&](std::string_view line) {
    last.emplace_back(line.substr(0, kColumns));
    if (last.size() > kLines) last.pop_front();
  });
  for (const std::string& line : last) {
    std::cerr << "  | " << printable(replaced(line, "\t", "  ")) << '\n';
  }
}

}  // namespace weft::command
