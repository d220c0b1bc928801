// The program's io_urings. A ring can close a descriptor, and wait on or wake a futex, with no
// system call for weft to see. So weft reads the requests as they are submitted.
#pragma once

#include <cstdint>

namespace weft::rings {

// The program has mapped part of a file that may be a ring.
void note_mapping(int fd, long offset, uintptr_t address);

// There is a ring whose requests weft cannot read, so it must expect any.
void note_unknown_ring();

}  // namespace weft::rings
