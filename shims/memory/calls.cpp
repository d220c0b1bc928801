// The calls that change the address space. weft follows them to know its thread stacks and which
// memory is shared.
#include <sys/shm.h>

#include "shims/call/above.h"
#include "shims/call/call.h"
#include "shims/memory/calls.h"
#include "shims/memory/shared_memory.h"
#include "shims/memory/stacks.h"
#include "shims/task/thread_block.h"

namespace weft {
namespace {

// The pool must never be why the program runs out of address space, mappings or locked memory.
template <class Attempt>
long with_room(Attempt attempt) {
  const long result = attempt();
  return (result == -ENOMEM || result == -EAGAIN) && stacks::release_all() ? attempt() : result;
}

long pass_with_room(const Call& call) {
  return with_room([&] { return pass(call); });
}

void note_mapping(long address, size_t size, bool shared) {
  if (sys::failed(address)) return;
  shared ? shared_memory::add(address, size) : shared_memory::remove(address, size);
}

}  // namespace

long map_for_program(const Call& call) {
  const auto size = call.arg<size_t>(1);
  const int protection = call.arg<int>(2);
  const int flags = call.arg<int>(3);
  if (this_task().stacks.is_creating() && flags == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK) &&
      (protection & PROT_EXEC) == 0) {
    return with_room([&] { return stacks::map(size, protection); });
  }
  if ((flags & MAP_FIXED) != 0) stacks::taint(call.arg(0), size);
  const long address = pass_with_room(call);
  note_mapping(address, size, (flags & MAP_SHARED) != 0);

  return address;
}

long shim_munmap(Call& call) {
  const auto address = call.arg<uintptr_t>(0);
  const auto size = call.arg<size_t>(1);
  thread_block::before_unmapping({address, address + size});
  if (stacks::keep(address, size)) return 0;
  stacks::taint(address, size);
  return pass(call);  // whatever is mapped here next says whether it is shared
}

long shim_mprotect(Call& call) {
  const auto address = call.arg<uintptr_t>(0);
  const auto size = call.arg<size_t>(1);
  long result = 0;
  if (stacks::protect(address, size, call.arg<int>(2), result)) return result;
  stacks::before_protecting(address, size);
  const PatchesHeldOff as_one_may_restore_a_protection;
  return pass_with_room(call);
}

// The patcher's way of writing would pass a seal by.
long shim_mseal(Call& call) {
  above::respect_protections();
  return pass(call);
}

long shim_madvise(Call& call) {
  const int advice = call.arg<int>(2);
  if (advice == MADV_DONTNEED && stacks::can_skip_discard(call.arg(0))) return 0;
  if (long result = 0;
      advice == sys::kGuardInstall && stacks::install_markers(call.arg(0), call.arg(1), result)) {
    return result;
  }
  if (advice != MADV_DONTNEED && advice != MADV_FREE) stacks::taint(call.arg(0), call.arg(1));
  return pass(call);
}

long shim_mremap(Call& call) {
  const bool shared = shared_memory::contains(call.arg<void*>(0));
  stacks::taint(call.arg(0), call.arg(1));
  const long address = pass_with_room(call);
  note_mapping(address, call.arg(2), shared);
  return address;
}

long shim_shmat(Call& call) {
  const long address = pass_with_room(call);
  shmid_ds segment{};
  if (sys::call(SYS_shmctl, call.arg(0), IPC_STAT, &segment) == 0) {
    note_mapping(address, segment.shm_segsz, true);
  }
  return address;
}

}  // namespace weft
