#include "core/base/anchor.h"

#include "core/base/lasting.h"

namespace weft {
namespace {

// The child of a signal handler that forks may return into the middle of a restartable sequence.
constinit MachineBase no_machine;

}  // namespace

WEFT_LASTING Anchor no_fiber_anchor{no_machine};

}  // namespace weft

extern "C" {
[[gnu::used, gnu::tls_model("initial-exec")]] constinit thread_local weft::Anchor* weft_anchor =
    &weft::no_fiber_anchor;
[[gnu::used]] alignas(64) constinit std::atomic<int64_t> weft_doors{0};
}
