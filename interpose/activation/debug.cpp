#include "interpose/activation/debug.h"

#include "core/arch/x86_64/graft.h"
#include "core/arch/x86_64/interruptible_call.h"
#include "core/base/lasting.h"
#include "core/model/global_queue.h"
#include "core/observe/stats.h"
#include "core/threads/machines.h"
#include "interpose/arch/x86_64/gate.h"
#include "shims/report/report.h"
#include "shims/task/task.h"
#include "shims/withdrawal/switch_off.h"

// The records have several bases, but none is virtual.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft {
namespace {

#define ROW(name) #name " "
constexpr const char* kWaitReasons = WEFT_WAIT_REASONS(ROW);
#undef ROW

constexpr const char* kNames =
#define WORD(name, value) #name " "
#include "interpose/activation/debug.def"
#undef WORD
    ;

template <class T>
uint64_t address(T* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

}  // namespace

template <>
struct Layout<DebugDescriptor> {
  static DebugDescriptor describe() {
    return {
        .version = kDebugVersion,
        .names = address(kNames),
#define WORD(name, value) .name = static_cast<uint64_t>(value),
#include "interpose/activation/debug.def"
#undef WORD
    };
  }
};

extern "C" {
[[gnu::used, gnu::visibility("default")]] WEFT_LASTING DebugDescriptor weft_debug{};
}

namespace {

[[gnu::constructor]] void describe_for_debuggers() {
  weft_debug = Layout<DebugDescriptor>::describe();
}

}  // namespace

}  // namespace weft
