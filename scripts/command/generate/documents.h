// The documents that are made from the table of subcommands and from core/config/settings.def.
#pragma once

#include <string>

namespace weft::command {

std::string manual_page();
std::string bash_completion();
std::string settings_page();

}  // namespace weft::command
