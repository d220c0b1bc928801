// scripts/check-stacks on small libraries. Assembly gives exact depths; C++ gives the shapes that
// the compiler really makes.
#include "tests/tools/planting.h"

namespace weft::test {
namespace {

std::string budget(int bytes) {
  return "[[stack]]\nname = 'main'\nroots = ['root*']\nbudget = " + std::to_string(bytes) + '\n';
}

class Subject {
 public:
  Subject(const std::string& name, const std::string& source) {
    plant(folder_ / name, source);
    const Outcome compiler = run({{"g++", "-g", "-O2", "-shared", "-fPIC", "-fvisibility=hidden",
                                   "-mno-red-zone", "-fno-stack-protector", "-Wa,--noexecstack",
                                   "-fno-stack-clash-protection", folder_ / name, "-o", library_}});
    ASSERT_THAT(compiler, compiler.status == 0);
  }

  [[nodiscard]] Outcome check(const std::string& budgets) const {
    plant(folder_ / "budgets.toml", budgets);
    return run({{in_checkout("scripts/check-stacks"), library_, folder_ / "budgets.toml"}});
  }

  void expect_pass(const std::string& budgets) const {
    const Outcome outcome = check(budgets);
    EXPECT_THAT(outcome, outcome.status == 0);
  }

  void expect_depth(int bytes, const std::string& settings = "") const {
    expect_pass(settings + budget(bytes));
    expect_finding(check(settings + budget(bytes - 1)), "main: " + std::to_string(bytes) + " of");
  }

 private:
  ScratchFolder folder_;
  std::string library_ = folder_ / "subject.so";
};

// `leaf` takes 108 bytes with its return address.
Subject assembly(const std::string& source) {
  return {"subject.s", R"(
.macro begin name; .type \name, @function; \name: .cfi_startproc; .endm
.macro finish; .cfi_endproc; .endm
.macro grow bytes; sub $\bytes, %rsp; .cfi_adjust_cfa_offset \bytes; .endm
.macro frame; push %rbp; .cfi_def_cfa_offset 16; mov %rsp, %rbp; .cfi_def_cfa_register %rbp; .endm
.macro return; leave; .cfi_def_cfa %rsp, 8; ret; .endm
begin leaf; grow 100; grow -100; ret; finish
)" + source + '\n'};
}

Subject compiled(const std::string& source) {
  return {"subject.cpp", R"(
#define KEEP [[gnu::used, gnu::noipa]]
KEEP void use(void*) {}
template <int Bytes> KEEP void take() { char buffer[Bytes]; use(buffer); }
)" + source};
}

constexpr const char* kPointers = R"(
void (*small[])() = {take<100>, take<200>};
void (*large[])() = {take<5000>};
KEEP void keep() { use(small); use(large); }
KEEP void root(int i) { small[i](); use(nullptr); }
)";

}  // namespace

TestSuite(stacks, .timeout = 300);

Test(stacks, counts_frames_and_return_addresses_and_prints_the_chain) {
  const Subject subject = assembly("begin root; grow 40; call leaf; grow -40; ret; finish");
  subject.expect_depth(8 + 40 + 108);
  expect_finding(subject.check(budget(1)), "over budget\n      48  root\n     108  leaf\n");
}

Test(stacks, a_tail_call_takes_the_place_of_its_caller) {
  assembly("begin root; grow 40; grow -40; jne leaf; ret; finish").expect_depth(108);
}

Test(stacks, counts_a_push_that_the_unwind_tables_omit) {
  assembly("begin root; grow 40; push %rax; jmp leaf; finish").expect_depth(8 + 40 + 108);
}

Test(stacks, a_cold_part_shares_its_frame) {
  assembly(R"(
begin root; grow 40; jne root.cold; 1: grow -40; ret; finish
begin root.cold; .cfi_def_cfa_offset 48; call leaf; jmp 1b; finish)")
      .expect_depth(8 + 40 + 108);
}

Test(stacks, counts_a_realigned_frame_with_arguments_pushed_in_a_loop) {
  assembly(R"(
begin root; frame; and $-64, %rsp; sub $128, %rsp
1: push %rax; push %rax; call leaf; add $16, %rsp; jne 1b
return; finish)")
      .expect_depth(16 + 56 + 128 + 16 + 108);
}

Test(stacks, counts_an_alignment_that_clears_the_low_byte) {
  assembly("begin root; frame; mov $0, %spl; call leaf; return; finish")
      .expect_depth(16 + 248 + 108);
}

Test(stacks, counts_only_the_frame_of_a_function_that_switches_stacks) {
  const Subject subject = assembly(R"(
.type switcher, @function; switcher: lea -56(%rsp), %rsp; mov %rdi, %rsp; call leaf; jmp *%r8
begin root; call switcher; ret; finish)");
  expect_finding(subject.check(budget(999)), "switcher has a frame of variable size");
  subject.expect_depth(8 + 8 + 56, "switch_stacks = ['switcher']\n");
}

Test(stacks, follows_a_switch_statement_in_a_realigned_frame) {
  const Subject subject = compiled(R"(
KEEP void root(int i) {
  alignas(256) char buffer[1024];
  switch (i) {
    case 0: take<16>(); break;
    case 1: take<32>(); break;
    case 2: take<3000>(); break;
    case 3: take<48>(); break;
    case 4: take<64>(); break;
    case 5: take<80>(); break;
  }
  use(buffer);
})");
  subject.expect_pass(budget(5000));
  expect_finding(subject.check(budget(4200)), "take<3000>");
}

Test(stacks, refuses_recursion) {
  expect_finding(assembly("begin root; call back; ret; finish; begin back; jmp root; finish")
                     .check(budget(999)),
                 "recursion: back calls root");
}

Test(stacks, refuses_frames_of_variable_size) {
  for (const std::string body : {"char buffer[n]; use(buffer);", "use(__builtin_alloca(n));",
                                 "while (n--) use(__builtin_alloca(64));"}) {
    expect_finding(compiled("KEEP void root(int n) {" + body + '}').check(budget(99999)),
                   "root has a frame of variable size");
  }
}

Test(stacks, refuses_calls_and_jumps_that_no_rule_covers) {
  for (const std::string body : {"f(); use(nullptr);", "f();", "__builtin_puts(\"a\");"}) {
    expect_finding(compiled("KEEP void root(void (*f)()) {" + body + '}').check(budget(99999)),
                   "no rule for the call");
  }
}

Test(stacks, a_call_out_of_the_library_costs_its_allowance) {
  const Subject subject = assembly("begin root; call *puts@GOTPCREL(%rip); ret; finish");
  subject.expect_depth(8 + 500, "[[call]]\nthrough = ['puts']\nallowance = 500\n");
  for (const std::string other : {"through = ['putc']", "through = ['puts']\nstacks = ['side']",
                                  "through = ['puts']\ninside = ['leaf']", "source = ['putc']"}) {
    expect_finding(subject.check(budget(999) + "[[call]]\nallowance = 0\n" + other), "no rule");
  }
}

Test(stacks, a_pointer_reaches_its_table_and_all_that_no_rule_names) {
  const Subject subject = compiled(kPointers);
  const std::string rules = R"(
[[call]]
source = ['small[i]']
tables = ['small']
[outside]
reaches = ['frame_dummy', '__do_global_dtors_aux']
)";
  expect_finding(subject.check(budget(1000) + rules), "take<5000>");
  subject.expect_pass(budget(1000) + rules + "tables = ['large']");
  expect_finding(subject.check(budget(200) + rules + "tables = ['large']"), "take<200>");
}

Test(stacks, skips_a_function_whether_it_is_inlined_or_not) {
  const Subject subject = compiled(R"(
[[gnu::always_inline]] inline void load() { take<5000>(); }
KEEP void root() { load(); take<4000>(); take<100>(); })");
  expect_finding(subject.check(budget(1000) + "skip = ['load']"), "take<4000>");
  expect_finding(subject.check(budget(1000) + "skip = ['take<4000>']"), "take<5000>");
  subject.expect_pass(budget(1000) + "skip = ['load', 'take<4000>']");
}

Test(stacks, refuses_a_missing_root_and_a_misspelt_key) {
  const Subject subject = assembly("");
  expect_finding(subject.check(budget(999)), "no function is named root*");
  const Outcome misspelt = subject.check(budget(999) + "[[call]]\nthru = ['a']\nallowance = 0");
  EXPECT_THAT(misspelt, misspelt.status == 2 && contains(misspelt.errors, "unknown key thru"));
}

}  // namespace weft::test
