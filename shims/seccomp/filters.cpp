#include "shims/seccomp/filters.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>

#include "core/base/lasting.h"
#include "core/config/settings.h"
#include "core/threads/machines.h"
#include "shims/arch/x86_64/abi.h"
#include "shims/call/numbers.h"
#include "shims/call/user_memory.h"
#include "shims/seccomp/filter_program.h"

namespace weft::filters {
namespace {

constexpr std::nullopt_t kAny = std::nullopt;
constexpr long kFd = LONG_MIN;  // any descriptor, as a first argument that probe() can spoil

struct OwnCall {
  uint16_t purposes;
  int number;
  Arguments arguments;
  std::array<char, 72> reason;  // in place, as pointers would cost every process relocations
};

constexpr OwnCall kOwnCalls[] = {
#define OWN(purposes, name, ...) \
  {purposes,                     \
   SYS_##name,                   \
   {__VA_ARGS__},                \
   {"a seccomp filter may forbid " #name ", which weft needs"}},
#include "shims/seccomp/own_calls.def"
#undef OWN
};

// Any thread may add to these. A forked child inherits the filters.
WEFT_LASTING std::atomic<uint16_t> all_forbidden{0};
WEFT_LASTING std::atomic<const char*> last_reason{nullptr};
WEFT_LASTING std::atomic<int64_t> remembered{0};

Judgement judge_program(Program program) {
  if (reads_call_address(program)) {
    return {UINT16_MAX, "a seccomp filter checks the address that system calls come from"};
  }
  Judgement judgement;
  const bool traces = settings.trace[0] != '\0' || settings.schedtrace != 0;
  for (const OwnCall& call : kOwnCalls) {
    if ((call.purposes & kIfTracing) != 0 && !traces) continue;
    Arguments arguments = call.arguments;
    if (arguments[0] == kFd) arguments[0] = kAny;
    if (surely_allows(program, call.number, arguments)) continue;
    judgement.forbidden |= call.purposes;
    if (judgement.reason == nullptr) judgement.reason = call.reason.data();
  }
  return judgement;
}

}  // namespace

std::optional<Judgement> judge(long number, const std::array<long, 6>& args) {
  const auto operation = static_cast<unsigned>(args[0]);
  const bool by_prctl = number == SYS_prctl;
  if (by_prctl ? operation != PR_SET_SECCOMP : operation > SECCOMP_SET_MODE_FILTER) return {};
  const bool strict =
      by_prctl ? args[1] == SECCOMP_MODE_STRICT : operation == SECCOMP_SET_MODE_STRICT;
  // Libraries probe for features with calls that cannot succeed.
  if (strict && !by_prctl && (args[1] != 0 || args[2] != 0)) return {};
  if (strict) return Judgement{UINT16_MAX, "the program is in seccomp's strict mode"};
  sock_fprog program{};
  const auto* address = reinterpret_cast<const sock_fprog*>(args[2]);
  if (address == nullptr || !read_user(program, address)) return {};
  if (program.len == 0 || program.len > BPF_MAXINSNS) return {};
  return judge_program({program.filter, program.len});
}

void remember(const Judgement& judgement) {
  if (judgement.reason != nullptr) last_reason = judgement.reason;
  all_forbidden |= judgement.forbidden;
  ++remembered;
}

Judgement so_far() { return {all_forbidden, last_reason}; }

int64_t count() { return remembered; }

const char* probe() {
  for (const OwnCall& call : kOwnCalls) {
    if (call.arguments[0] != kFd) continue;
    const auto argument = [&](size_t index) { return call.arguments[index].value_or(1); };
    const long result =
        sys::raw(call.number, -1, argument(1), argument(2), argument(3), argument(4), argument(5));
    if (result != -EBADF && result != -EFAULT) return call.reason.data();
  }
  return nullptr;
}

}  // namespace weft::filters
