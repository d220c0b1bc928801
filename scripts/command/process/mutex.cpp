#include "scripts/command/process/mutex.h"

#include <linux/futex.h>
#include <pthread.h>

#include "core/model/fiber_table.h"

namespace weft::command {

// Nothing says what a futex word is part of. It is taken for a mutex's if all around it is as in a
// contended one.
int32_t mutex_holder_awaited_by(const FiberView& fiber, const Target& target) {
  constexpr int kContended = 2;
  constexpr int kKindBits = 0x3f3;  // type, robust, priority protocol, shared and elision
  if (!waits_on_futex(fiber)) return 0;
  const auto mutex = target.read_now<__pthread_mutex_s>(fiber.wait_object);
  const int32_t owner = mutex.__owner;
  const bool is_id = owner > 0 && owner < kFiberIdLimit;
  // The word of a robust or priority-inheriting mutex holds its owner.
  const bool held = mutex.__lock == kContended || (mutex.__lock & FUTEX_TID_MASK) == owner;
  return is_id && held && mutex.__nusers != 0 && (mutex.__kind & ~kKindBits) == 0 ? owner : 0;
}

}  // namespace weft::command
