// The few lines of a profile that are printed: the busiest threads, and the longest waits.
#pragma once

#include "scripts/command/profile/entries.h"

namespace weft::command {

std::string digest_of(const ProfileEntries& entries);

}  // namespace weft::command
