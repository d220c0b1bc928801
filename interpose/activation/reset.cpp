#include "interpose/activation/reset.h"

#include <cstring>

#include "core/base/range.h"
#include "core/base/sys.h"
#include "core/resources/mappings.h"

// state.ld defines them.
extern "C" [[gnu::visibility("hidden")]] char weft_state_begin[], weft_state_end[];

namespace weft {

// Fresh pages take the place of all but the first, as writing zeros would touch megabytes.
bool reset_all_state() {
  mappings::release_all();
  const uintptr_t begin = sys::word(weft_state_begin);
  const Range pages{round_up_to_page(begin), round_up_to_page(sys::word(weft_state_end))};
  std::memset(weft_state_begin, 0, pages.begin - begin);
  return !sys::failed(sys::call(SYS_mmap, pages.begin, pages.size(), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

}  // namespace weft
