// The first thread: weft takes the process over, or stands aside for good.
#pragma once

namespace weft {

// Activates weft, or stands aside, if this is the first thread.
void thread_is_coming();

// False while the process is dormant and too short of address space to activate. The thread will
// most likely fail too, and a later one may find room.
bool can_decide_now();

}  // namespace weft
