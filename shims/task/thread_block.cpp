#include "shims/task/thread_block.h"

#include "core/model/fiber_table.h"
#include "shims/call/user_memory.h"

namespace weft::thread_block {
namespace {

// Who relies on the place where the block would have weft's word.
enum class User : uint8_t {
  nobody,  // glibc has just made the block, or its thread has ended, or it is a copy
  caller,
  other,  // another fiber; or the program, as the place is no word of weft's
};

User user_of_word_in(uintptr_t block) {
  Anchor* named = nullptr;
  if (!read_user(named, anchor_word_in(block))) return User::other;
  if (named == &unclaimed_anchor) return User::nobody;
  if (!fibers.holds(named)) return User::other;
  const auto& fiber = static_cast<Fiber&>(*named);
  if (&fiber == &this_fiber()) {
    return block == fiber.program_thread_pointer() ? User::caller : User::nobody;
  }
  return fiber.id() != 0 && block == fiber.saved.thread_pointer() ? User::other : User::nobody;
}

bool name_in(uintptr_t block, Anchor& anchor) { return write_user(anchor_word_in(block), &anchor); }

// Returns the thread pointer for weft.
uintptr_t make_foreign(Fiber& fiber, uintptr_t block) {
  fiber.set_foreign_block(block);
  fiber.attend_to(kFullExit);
  return fiber.own_thread_pointer();
}

}  // namespace

uintptr_t give(Fiber& child, uintptr_t block) {
  if (user_of_word_in(block) == User::nobody && name_in(block, child)) return block;
  share(block);
  return make_foreign(child, block);
}

void share(uintptr_t block) {
  const User user = user_of_word_in(block);
  if (user == User::caller) move_to(block);
  if (user != User::other) name_in(block, disowned_anchor);
}

void move_to(uintptr_t block) {
  const uintptr_t ours = make_foreign(this_fiber(), block);
  this_fiber().saved.set_thread_pointer(ours);
  set_thread_pointer(ours);
}

}  // namespace weft::thread_block
