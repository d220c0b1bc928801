#include "shims/task/thread_block.h"

#include "core/model/fiber_table.h"
#include "core/observe/stats.h"
#include "shims/call/user_memory.h"

namespace weft::thread_block {
namespace {

// What a block has in the place of weft's word.
enum class Word : uint8_t {
  absent,  // the memory is the program's
  free,    // glibc has just made the block, or its thread has ended, or it is a copy
  callers,
  others,
};

Word word_in(uintptr_t block) {
  Anchor* named = nullptr;
  if (!read_user(named, anchor_word_in(block))) return Word::absent;
  if (named == &no_fiber_anchor) return Word::free;
  if (!fibers.holds(named)) return Word::absent;
  const auto& fiber = static_cast<Fiber&>(*named);
  if (&fiber == &this_fiber()) {
    return block == fiber.program_thread_pointer() ? Word::callers : Word::free;
  }
  return fiber.id() != 0 && block == fiber.saved.thread_pointer() ? Word::others : Word::free;
}

// Returns the thread pointer for weft.
uintptr_t make_foreign(Fiber& fiber, uintptr_t block) {
  fiber.set_foreign_block(block);
  fiber.attend_to(kFullExit);
  return fiber.own_thread_pointer();
}

// Only a trap can tell two threads with one block apart.
void close_doors() {
  doors::close();
  stats::count_hindrance(stats::Hindrance::shared_thread_block);
}

void leave_block(uintptr_t programs) {
  const uintptr_t ours = make_foreign(this_fiber(), programs);
  this_fiber().saved.set_thread_pointer(ours);
  set_thread_pointer(ours);
}

}  // namespace

uintptr_t give(Fiber& child, uintptr_t block) {
  const Word word = word_in(block);
  if (word == Word::free && write_user<Anchor*>(anchor_word_in(block), &child)) return block;
  if (word != Word::absent) close_doors();
  return make_foreign(child, block);
}

// If the word names this fiber, the next door finds that out.
void move_to(uintptr_t block) {
  if (word_in(block) == Word::others) close_doors();
  leave_block(block);
}

void before_unmapping(Range range) {
  if (range.contains(sys::word(anchor_word_in(thread_pointer())))) leave_block(thread_pointer());
}

}  // namespace weft::thread_block
