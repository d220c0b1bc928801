// Which addresses another process may see. A futex there must go to the kernel.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::shared_memory {

// At activation: reads the process's mappings. False if that is impossible.
bool scan();

void add(uintptr_t address, size_t size);
void add_word(const uint32_t* word);  // and not the rest of its page
void remove(uintptr_t address, size_t size);

// Takes no lock, so exported functions may call it from outside weft.
bool contains(const void* address);

}  // namespace weft::shared_memory
