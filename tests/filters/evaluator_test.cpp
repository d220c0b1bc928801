// The evaluator agrees with the kernel, and a judgement names what a filter takes from weft.
#include <criterion/criterion.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <vector>

#include "core/base/sys.h"
#include "core/config/settings.h"
#include "shims/seccomp/filter_program.h"
#include "shims/seccomp/filters.h"

namespace weft::filters {
namespace {

using Code = std::vector<sock_filter>;

constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
constexpr sock_filter kRefuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
constexpr uint32_t kArguments = offsetof(seccomp_data, args);

constexpr sock_filter load(uint32_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset); }

constexpr sock_filter unless_equal(uint32_t value, uint8_t skip) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip);
}

bool surely_allows(Program program, long number, const Arguments& arguments) {
  return verdict_on(program, number, arguments) == Verdict::allows;
}

Code refusing(uint32_t call) { return {load(0), unless_equal(call, 1), kRefuse, kAllow}; }

Code refusing(uint32_t call, uint32_t index, uint32_t value) {
  return {
      load(0), unless_equal(call, 3), load(kArguments + 8 * index), unless_equal(value, 1), kRefuse,
      kAllow};
}

Judgement judgement_of(Code code) {
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  return judge(SYS_seccomp, {SECCOMP_SET_MODE_FILTER, 0, sys::word(&program)})
      .value_or(Judgement{"not a filter", "not a filter"});
}

// Computes on the arguments of getppid, and lets one bit of the result decide.
Code random_filter(std::mt19937& random) {
  constexpr std::array<uint16_t, 9> kOperations{BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND,
                                                BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH};
  constexpr std::array<uint16_t, 4> kTests{BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
  const auto below = [&](size_t limit) { return static_cast<uint32_t>(random() % limit); };
  const auto instruction = [](int code, uint32_t k = 0) {
    return sock_filter{static_cast<uint16_t>(code), 0, 0, k};
  };
  Code code{load(0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0), kAllow,
            instruction(BPF_ST, 0), instruction(BPF_STX, 1)};
  for (int step = 0; step < 12; ++step) {
    const uint16_t operation = kOperations[below(kOperations.size())];
    const int source = below(2) == 0 ? BPF_K : BPF_X;
    const Code choices{
        load(kArguments + 4 * below(12)),
        load(offsetof(seccomp_data, arch)),
        instruction(BPF_LDX | BPF_IMM, below(100)),
        instruction(BPF_LDX | BPF_W | BPF_LEN),
        instruction((below(2) == 0 ? BPF_LD : BPF_LDX) | BPF_MEM, below(2)),
        instruction(below(2) == 0 ? BPF_ST : BPF_STX, below(2)),
        instruction(BPF_MISC | (below(2) == 0 ? BPF_TAX : BPF_TXA)),
        instruction(BPF_ALU | BPF_NEG),
        instruction(BPF_JMP | BPF_JA, 1),
        {static_cast<uint16_t>(BPF_JMP | kTests[below(4)] | source), 1, 0, below(UINT32_MAX)}};
    code.push_back(choices[below(choices.size())]);
    code.push_back(instruction(BPF_ALU | operation | source, 1 + below(31)));
  }
  code.insert(code.end(),
              {BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1U << below(6), 0, 1), kRefuse, kAllow});
  return code;
}

bool kernel_allows(Code code, const std::array<long, 6>& words) {
  constexpr int kRejected = 2;
  const pid_t child = fork();
  if (child == 0) {
    const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_DUMPABLE, 0);  // a division by zero kills
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) _exit(kRejected);
    const auto [a, b, c, d, e, f] = words;
    _exit(sys::failed(sys::raw(SYS_getppid, a, b, c, d, e, f)) ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  cr_assert(WEXITSTATUS(status) != kRejected);
  return status == 0;
}

}  // namespace

TestSuite(filters, .timeout = 120);

Test(filters, random_programs_end_as_in_the_kernel) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::array<long, 6> words{};
    Arguments arguments;
    for (size_t i = 0; i < words.size(); ++i) {
      arguments[i] = words[i] = static_cast<long>(random() << 32 | random());
    }
    const Code code = random_filter(random);
    cr_expect(surely_allows(code, SYS_getppid, arguments) == kernel_allows(code, words), "seed %u",
              seed);
  }
}

Test(filters, only_allow_and_log_let_a_call_through) {
  for (const uint32_t action :
       {SECCOMP_RET_ALLOW, SECCOMP_RET_LOG, SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF,
        SECCOMP_RET_ERRNO, SECCOMP_RET_TRAP, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_KILL_PROCESS}) {
    const Code code{BPF_STMT(BPF_LD | BPF_IMM, action | 7), BPF_STMT(BPF_RET | BPF_A, 0)};
    cr_expect(surely_allows(code, 0, {}) ==
              (action >= SECCOMP_RET_LOG && action <= SECCOMP_RET_ALLOW));
  }
}

Test(filters, unknown_argument_counts_only_where_it_is_read) {
  const Code code = refusing(SYS_write, 0, 5);
  cr_expect(surely_allows(code, SYS_read, {}) && surely_allows(code, SYS_write, {4}));
  cr_expect(!surely_allows(code, SYS_write, {}) && !surely_allows(code, SYS_write, {5}));
}

Test(filters, invalid_program_allows_nothing) {
  for (const sock_filter& first :
       Code{BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), BPF_STMT(BPF_ST, BPF_MEMWORDS),
            BPF_STMT(BPF_LD | BPF_MEM, BPF_MEMWORDS), BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0),
            load(sizeof(seccomp_data))}) {
    cr_expect(!surely_allows(Code{first, kAllow}, 0, {0, 0, 0, 0, 0, 0}));
  }
  cr_expect(!surely_allows(Code{load(0)}, 0, {}));
}

Test(filters, usual_bans_are_harmless) {
  for (const Code& code : {refusing(SYS_execve), refusing(SYS_fork), refusing(SYS_socket),
                           refusing(SYS_ioctl, 1, TIOCSTI), refusing(SYS_clone, 0, SIGCHLD)}) {
    cr_expect_null(judgement_of(code).against_starting);
    cr_expect_null(judgement_of(code).against_running);
  }
}

Test(filters, judgement_names_the_call) {
  const Judgement judgement = judgement_of(refusing(SYS_preadv2));
  cr_expect_str_eq(judgement.against_running,
                   "a seccomp filter may forbid preadv2, which weft needs");
  cr_expect(!judgement.forbids_reporting);
  cr_expect(judgement_of(refusing(SYS_openat)).forbids_reporting);
}

Test(filters, calls_of_activation_do_not_count_against_running) {
  const Judgement judgement = judgement_of(refusing(SYS_timerfd_create));
  cr_expect(judgement.against_starting != nullptr && judgement.against_running == nullptr);
}

Test(filters, calls_of_a_trace_count_only_while_tracing) {
  cr_expect_null(judgement_of(refusing(SYS_flock)).against_starting);
  settings.trace[0] = '/';
  cr_expect_not_null(judgement_of(refusing(SYS_flock)).against_starting);
}

Test(filters, check_of_the_calling_address_counts_against_running) {
  const Code code{load(0), unless_equal(SYS_execve, 1),
                  load(offsetof(seccomp_data, instruction_pointer)), kAllow};
  cr_expect_not_null(judgement_of(code).against_running);
}

Test(filters, probes_for_features_are_not_filters) {
  cr_expect(!judge(SYS_seccomp, {SECCOMP_SET_MODE_STRICT, 1}));
  cr_expect(!judge(SYS_seccomp, {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC}));
  cr_expect(!judge(SYS_seccomp, {SECCOMP_GET_ACTION_AVAIL}));
}

Test(filters, probe_finds_nothing_without_a_filter) {
  probe_inherited();
  cr_expect_null(so_far().against_starting);
}

}  // namespace weft::filters
