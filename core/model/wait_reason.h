// Why a fiber is waiting, as dumps and traces show it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft {

// clang-format off
#define WEFT_WAIT_REASONS(ROW) \
  ROW(none) ROW(futex) ROW(pi_futex) ROW(cond) ROW(semaphore) ROW(sleep) ROW(signal) \
  ROW(read) ROW(write) ROW(accept) ROW(connect) ROW(poll) ROW(epoll)
// clang-format on

#define ROW(name) name,
enum class WaitReason : uint8_t { WEFT_WAIT_REASONS(ROW) };
#undef ROW

inline std::string_view name_of(WaitReason reason) {
#define ROW(name) #name,
  static constexpr const char* kNames[]{WEFT_WAIT_REASONS(ROW)};
#undef ROW
  return kNames[static_cast<size_t>(reason)];
}

}  // namespace weft
