// Where fibers cannot be right or cannot help.
#pragma once

namespace weft {

// Remembers what the process started with, to tell later what the program has added.
void note_starting_conditions();

// While weft is not active: the program has turned Syscall User Dispatch on.
void note_own_dispatch();

// What the last look for an obstacle has found.
bool has_locked_memory();
bool is_traced();

// Why weft must stand aside, or null. Runs at the first thread, as ordinary program code.
const char* find_obstacle();

}  // namespace weft
