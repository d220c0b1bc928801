// The program's io_urings. A ring can close a descriptor, and wait on or wake a futex, with no
// system call for weft to see. So weft reads the requests as they are submitted.
#pragma once

namespace weft::rings {

// There is a ring whose requests weft cannot read, so it must expect any.
void note_unknown_ring();

}  // namespace weft::rings
