#include "shims/seccomp/filter_program.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <cstddef>

#include <bitset>
#include "shims/arch/x86_64/abi.h"
#include "shims/call/user_memory.h"

namespace weft::filters {
namespace {

// Empty if it depends on an unknown argument, or if the instruction is not valid.
using Word = std::optional<uint32_t>;

Word calculate(uint16_t operation, uint32_t left, uint32_t right) {
  constexpr uint32_t kShiftMask = 31;
  switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right != 0 ? Word(left / right) : std::nullopt;
    case BPF_AND: return left & right;
    case BPF_OR: return left | right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << (right & kShiftMask);
    case BPF_RSH: return left >> (right & kShiftMask);
    case BPF_NEG: return -left;
    default: return std::nullopt;
  }
}

Word distance_of(const sock_filter& jump, uint32_t left, uint32_t right) {
  switch (BPF_OP(jump.code)) {
    case BPF_JA: return jump.k;
    case BPF_JEQ: return left == right ? jump.jt : jump.jf;
    case BPF_JGT: return left > right ? jump.jt : jump.jf;
    case BPF_JGE: return left >= right ? jump.jt : jump.jf;
    case BPF_JSET: return (left & right) != 0 ? jump.jt : jump.jf;
    default: return std::nullopt;
  }
}

// Gives up at the first unknown word. Rejected: following both branches from there, since a filter
// looks at an argument only in order to refuse some of its values.
class Evaluation {
 public:
  Evaluation(long number, const Arguments& arguments) : number_(number), arguments_(arguments) {}

  // Jumps only go forward, so this ends.
  Word verdict_of(Program program) {
    sock_filter instruction{};
    for (size_t& at = position_; at < program.size() && read_user(instruction, &program[at]);
         ++at) {
      if (instruction.code == (BPF_RET | BPF_K)) return instruction.k;
      if (instruction.code == (BPF_RET | BPF_A)) return accumulator_;
      const Word skipped = execute(instruction);
      if (!skipped) break;
      at += *skipped;
    }
    return std::nullopt;
  }

  // Where that has ended, or given up.
  [[nodiscard]] size_t position() const { return position_; }

 private:
  // Returns how many instructions to skip.
  Word execute(const sock_filter& instruction) {
    const uint16_t code = instruction.code;
    const uint32_t operand = BPF_SRC(code) == BPF_X ? index_ : instruction.k;
    switch (BPF_CLASS(code)) {
      case BPF_LD: return assign(&accumulator_, load(instruction));
      case BPF_LDX: return assign(&index_, load(instruction));
      case BPF_ST: return assign(cell(instruction.k), accumulator_);
      case BPF_STX: return assign(cell(instruction.k), index_);
      case BPF_ALU: return assign(&accumulator_, calculate(BPF_OP(code), accumulator_, operand));
      case BPF_JMP: return distance_of(instruction, accumulator_, operand);
      case BPF_MISC:
        return BPF_MISCOP(code) == BPF_TAX ? assign(&index_, accumulator_)
                                           : assign(&accumulator_, index_);
      default: return std::nullopt;
    }
  }

  static Word assign(uint32_t* target, Word value) {
    if (target == nullptr || !value) return std::nullopt;
    *target = *value;
    return 0;
  }

  uint32_t* cell(uint32_t index) { return index < memory_.size() ? &memory_[index] : nullptr; }

  Word load(const sock_filter& instruction) {
    const uint32_t k = instruction.k;
    switch (BPF_MODE(instruction.code)) {
      case BPF_IMM: return k;
      case BPF_LEN: return sizeof(seccomp_data);
      case BPF_MEM: return cell(k) != nullptr ? Word(*cell(k)) : std::nullopt;
      case BPF_ABS: return word_of_call(k);
      default: return std::nullopt;
    }
  }

  [[nodiscard]] Word word_of_call(uint32_t offset) const {
    if (offset == offsetof(seccomp_data, nr)) return number_;
    if (offset == offsetof(seccomp_data, arch)) return kAuditArchitecture;
    const size_t index = (offset - offsetof(seccomp_data, args)) / sizeof(long);
    const std::optional<long> value = index < arguments_.size() ? arguments_[index] : std::nullopt;
    return value ? Word(*value >> offset % sizeof(long) * 8) : std::nullopt;
  }

  long number_;
  const Arguments& arguments_;
  size_t position_ = 0;
  uint32_t accumulator_ = 0;
  uint32_t index_ = 0;
  std::array<uint32_t, BPF_MEMWORDS> memory_{};
};

}  // namespace

Verdict verdict_on(Program program, long number, const Arguments& arguments) {
  const Word verdict = Evaluation(number, arguments).verdict_of(program);
  switch (verdict.value_or(SECCOMP_RET_TRACE) & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG: return Verdict::allows;
    case SECCOMP_RET_ERRNO: return Verdict::gives_error;
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_USER_NOTIF: return Verdict::unknown;
    default: return Verdict::traps_or_kills;
  }
}

// From the first unknown word on, any branch may be taken.
bool may_kill_thread(Program program, long number) {
  const auto kills = [](uint32_t verdict) {
    return (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_KILL_THREAD;
  };
  const Arguments unknown{};
  Evaluation evaluation(number, unknown);
  if (const Word verdict = evaluation.verdict_of(program)) return kills(*verdict);

  std::bitset<BPF_MAXINSNS> is_reached;
  const auto reach = [&](size_t at) {
    if (at < program.size()) is_reached[at] = true;
  };
  reach(evaluation.position());
  sock_filter instruction{};
  for (size_t at = evaluation.position(); at < program.size(); ++at) {
    if (!is_reached[at] || !read_user(instruction, &program[at])) continue;
    if (BPF_CLASS(instruction.code) == BPF_RET) {
      if (BPF_RVAL(instruction.code) != BPF_K || kills(instruction.k)) return true;
    } else if (instruction.code == (BPF_JMP | BPF_JA)) {
      reach(at + 1 + instruction.k);
    } else {
      const bool branches = BPF_CLASS(instruction.code) == BPF_JMP;
      reach(at + 1 + (branches ? instruction.jt : 0));
      reach(at + 1 + (branches ? instruction.jf : 0));
    }
  }
  return false;
}

bool reads_call_address(Program program) {
  return std::ranges::any_of(program, [](const sock_filter& unread) {
    sock_filter instruction{};
    return read_user(instruction, &unread) && instruction.code == (BPF_LD | BPF_W | BPF_ABS) &&
           instruction.k - offsetof(seccomp_data, instruction_pointer) < sizeof(long);
  });
}

}  // namespace weft::filters
