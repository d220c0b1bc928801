// Calls that change a thread's kernel state.
//
// Workers and sysmon keep the state that the process began with. A call that would change it is
// tried on the fiber's home, and binds the fiber there only if it succeeds. Binding costs that
// thread, and all that it creates, weft's speed; so the shims first pick out the calls that ask for
// what is so already, which need not even a home.
//
// If main is the only thread, weft goes dormant before a change that is hard to undo. The new state
// is then the process's when weft activates again.
#pragma once

#include "shims/call/call.h"

namespace weft {

// Makes a call that changes the calling thread.
long change_this_thread(const SystemCall& call);

inline long change_unless(bool unchanged, const Call& call) {
  return unchanged ? pass_quick(call.system_call()) : change_this_thread(call.system_call());
}

// Makes a call that changes the thread whose tid is the argument at `tid_index`. If `matters` is
// given, it gets the real tid of the changed home and says whether the fiber has to be bound.
long change_named_thread(SystemCall call, size_t tid_index, bool (*matters)(int32_t tid) = nullptr);

}  // namespace weft
