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
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "core/base/lasting.h"
#include "core/config/settings.h"
#include "core/threads/machines.h"
#include "shims/arch/x86_64/abi.h"
#include "shims/call/numbers.h"
#include "shims/call/user_memory.h"
#include "shims/seccomp/filter_program.h"

namespace weft::filters {
namespace {

// own_calls.def says what they mean.
enum Trait : uint8_t {
  kStarting = 1 << 0,
  kRunning = 1 << 1,
  kReporting = 1 << 2,
  kIfTracing = 1 << 3,
  kMayFail = 1 << 4,
  kNotProbed = 1 << 5,
};

constexpr long kCallNumbers = 512;
constexpr std::nullopt_t kAny = std::nullopt;

struct OwnCall {
  uint8_t traits;
  int number;
  Arguments arguments;
  std::array<char, 72> reason;  // in place, as pointers would cost every process relocations

  [[nodiscard]] bool has(unsigned some) const { return (traits & some) != 0; }
  [[nodiscard]] bool is_made() const {
    return !has(kIfTracing) || settings.trace[0] != '\0' || settings.schedtrace != 0;
  }
};

constexpr OwnCall kOwnCalls[] = {
#define OWN(traits, name, ...) \
  {traits, SYS_##name, {__VA_ARGS__}, {"a seccomp filter may forbid " #name ", which weft needs"}},
#include "shims/seccomp/own_calls.def"
#undef OWN
};

// The program's calls that weft answers, and that it can do without if a filter refuses them
// outright. Many refuse clone3, as they cannot read its flags.
constexpr std::array<long, 5> kPassable{SYS_clone3, SYS_futex_waitv, SYS_futex_wait, SYS_futex_wake,
                                        SYS_futex_requeue};

// Any thread may add to these. A forked child inherits the filters.
WEFT_LASTING std::atomic<const char*> against_starting{nullptr};
WEFT_LASTING std::atomic<bool> forbids_reporting{false};
WEFT_LASTING std::atomic<uint8_t> refused{0};
WEFT_LASTING std::atomic<int64_t> remembered{0};
WEFT_LASTING bool has_probed = false;

unsigned bit_for(long number) {
  const auto* found = std::ranges::find(kPassable, number);
  return found != kPassable.end() ? 1U << (found - kPassable.begin()) : 0;
}

void note_forbidden(const OwnCall& call, Judgement& judgement) {
  if (judgement.against_starting == nullptr) judgement.against_starting = call.reason.data();
  if (judgement.against_running == nullptr && call.has(kRunning)) {
    judgement.against_running = call.reason.data();
  }
  judgement.forbids_reporting |= call.has(kReporting);
}

Judgement against_everything(const char* reason) { return {reason, reason, true}; }

Judgement judge_program(Program program) {
  if (reads_call_address(program)) {
    return against_everything("a seccomp filter checks the address that system calls come from");
  }
  Judgement judgement;
  for (const OwnCall& call : kOwnCalls) {
    const Verdict verdict = verdict_on(program, call.number, call.arguments);
    if (!call.is_made() || verdict == Verdict::allows) continue;
    if (verdict == Verdict::gives_error && call.has(kMayFail)) continue;
    const unsigned bit = verdict != Verdict::unknown ? bit_for(call.number) : 0;
    bit != 0 ? void(judgement.refused |= bit) : note_forbidden(call, judgement);
  }
  // An M would go, and with it its P and its fiber, of which nobody would be told.
  for (long number = 0; number < kCallNumbers && judgement.against_running == nullptr; ++number) {
    if (!may_kill_thread(program, number)) continue;
    judgement.against_starting = judgement.against_running =
        "a seccomp filter may kill a single thread";
  }
  return judgement;
}

void add(const Judgement& judgement) {
  if (judgement.against_starting != nullptr) against_starting = judgement.against_starting;
  if (judgement.forbids_reporting) forbids_reporting = true;
  refused |= judgement.refused;
}

// The kernel's own answer is success, or an error that blames the arguments.
bool is_refused_in_trial(const OwnCall& call) {
  constexpr long kUseless =
      0x7fffffff7fffffff;  // as an address, a size, a descriptor, a pid or flags
  constexpr std::array<long, 7> kBlamesArguments{-EFAULT, -EBADF,  -EINVAL, -ESRCH,
                                                 -ENOMEM, -EAGAIN, -E2BIG};
  const auto argument = [&](size_t index) { return call.arguments[index].value_or(kUseless); };
  const long result = sys::raw(call.number, argument(0), argument(1), argument(2), argument(3),
                               argument(4), argument(5));
  return sys::failed(result) && std::ranges::count(kBlamesArguments, result) == 0;
}

// Shared with the child, which the filter may kill at any call.
struct Trial {
  const OwnCall* under_way = nullptr;
  bool is_complete = false;
  Judgement judgement;
};

[[noreturn]] void try_calls(Trial& trial) {
  sys::call(SYS_prctl, PR_SET_DUMPABLE, 0);  // so that a kill leaves no core file
  for (const OwnCall& call : kOwnCalls) {
    if (!call.is_made() || call.has(kNotProbed)) continue;
    trial.under_way = &call;
    if (!is_refused_in_trial(call) || call.has(kMayFail)) continue;
    const unsigned bit = bit_for(call.number);
    bit != 0 ? void(trial.judgement.refused |= bit) : note_forbidden(call, trial.judgement);
  }
  trial.is_complete = true;
  sys::call(SYS_exit_group, 0);
  __builtin_unreachable();
}

// The child has no exit signal, so the program's waits and handlers never hear of it.
Judgement judge_by_trial() {
  const long page = sys::call(SYS_mmap, nullptr, kPageSize, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (sys::failed(page)) return {.against_starting = "out of memory"};
  Trial& trial = *reinterpret_cast<Trial*>(page);
  {
    const sys::SignalsBlocked so_that_no_handler_runs_in_the_child;
    const long child = sys::call(SYS_clone, 0, nullptr, nullptr, nullptr, 0);
    if (child == 0) try_calls(trial);
    if (child > 0) sys::call(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  }
  Judgement judgement = trial.judgement;
  if (trial.under_way == nullptr) {
    judgement.against_starting = "an inherited seccomp filter cannot be tried out";
  } else if (!trial.is_complete) {
    note_forbidden(*trial.under_way, judgement);
  }
  sys::unmap(&trial, kPageSize);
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
  if (strict) return against_everything("the program is in seccomp's strict mode");

  sock_fprog program{};
  const auto* address = reinterpret_cast<const sock_fprog*>(args[2]);
  if (address == nullptr || !read_user(program, address)) return {};
  if (program.len == 0 || program.len > BPF_MAXINSNS) return {};
  return judge_program({program.filter, program.len});
}

void remember(const Judgement& judgement) {
  add(judgement);
  ++remembered;
}

Judgement so_far() { return {against_starting, nullptr, forbids_reporting, refused}; }

int64_t count() { return remembered; }

bool refuses(long number) { return (refused.load(relaxed) & bit_for(number)) != 0; }

void probe_inherited() {
  if (!std::exchange(has_probed, true)) add(judge_by_trial());
}

}  // namespace weft::filters
