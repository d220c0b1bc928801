// Prints one generated document. The build runs this program; it is not installed.
#include <iostream>

#include "scripts/command/generate/documents.h"

int main(int argc, char** argv) {
  using namespace weft::command;
  for (const auto& [name, document] : {std::pair{"weft.1", &manual_page},
                                       {"weft.bash", &bash_completion},
                                       {"settings.md", &settings_page}}) {
    if (argc == 2 && argv[1] == std::string_view(name)) {
      return std::cout << document() << std::flush ? 0 : 1;
    }
  }
  std::cerr << "usage: generate weft.1|weft.bash|settings.md\n";
  return 2;
}
