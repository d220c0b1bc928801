// The first thread: weft takes the process over, or stands aside for good.
#pragma once

namespace weft {

// Activates weft, or stands aside, if this is the first thread.
void thread_is_coming();

// False unless weft is dormant. False too while address space is too short: the thread will most
// likely fail as well, and a later one may find room.
bool can_activate_now();

}  // namespace weft
