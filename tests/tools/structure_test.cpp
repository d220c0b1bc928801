// scripts/check-structure passes a small tree, and names each violation that is planted in it.
#include <map>

#include "tests/tools/planting.h"

namespace weft::test {
namespace {

using Files = std::map<std::string, std::string>;

constexpr const char* kRulesFile = "scripts/structure.toml";
constexpr const char* kRules = R"(used_by_all = ["core/base"]
[[subsystem]]
folder = "core/base"
public = ["list.h", "tested.h"]
[[subsystem]]
folder = "core/arch/x86_64"
public = ["frame.h"]
[[subsystem]]
folder = "shims"
uses = ["core/arch/x86_64"]
[[subsystem]]
folder = "interpose"
)";

Outcome check_with(Files files) {
  files.insert({
      {kRulesFile, kRules},
      {"core/base/list.h", ""},
      {"core/base/tested.h", ""},
      {"core/base/inner.h", ""},
      {"core/arch/x86_64/frame.h", "#include <cpuid.h>\nlong rax;\nvoid f() { asm(\"nop\"); }\n"},
      {"core/arch/x86_64/frame.S", "#include \"core/arch/x86_64/frame.h\"\n"},
      {"shims/io.h", "#include \"core/base/list.h\"\n#include \"generated.def\"\n"},
      {"shims/io.cpp", "#include \"shims/io.h\"\n#include \"core/arch/x86_64/frame.h\"\n"},
      {"interpose/load.cpp", ""},
      {"tests/a_test.cpp", "#include \"core/base/tested.h\"\n#include \"core/base/inner.h\"\n"},
  });
  const ScratchFolder tree;
  for (const auto& [path, text] : files) plant(tree / path, text);
  return run({{in_checkout("scripts/check-structure"), tree.path()}});
}

Outcome check_with(const std::string& path, const std::string& text) {
  return check_with(Files{{path, text}});
}

Outcome check_with_rules(const std::string& more) { return check_with(kRulesFile, kRules + more); }

void expect_pass(const Outcome& outcome) {
  EXPECT_THAT(outcome, outcome.status == 0 && outcome.output.empty());
}

}  // namespace

TestSuite(structure, .timeout = 300);

Test(structure, passes_a_tree_that_keeps_the_rules) { expect_pass(check_with({})); }

Test(structure, finds_a_file_in_no_listed_folder) {
  expect_finding(check_with("shims/io/pipe.cpp", ""), "shims/io/pipe.cpp:1: its folder is not in");
}

Test(structure, finds_an_include_of_an_unnamed_folder_however_it_is_spelt) {
  for (const std::string name : {"\"shims/io.h\"", "<shims/io.h>", "\"../shims/io.h\""}) {
    expect_finding(check_with("interpose/load.cpp", "\n#include " + name),
                   "interpose/load.cpp:2: interpose may not use shims");
  }
}

Test(structure, used_by_all_is_only_for_later_subsystems) {
  const std::string rules = kRules;
  expect_finding(check_with({{kRulesFile, "used_by_all = ['core/base', 'interpose']" +
                                              rules.substr(rules.find('\n')) + "public = ['a.h']"},
                             {"interpose/a.h", ""},
                             {"shims/up.h", "#include \"interpose/a.h\""}}),
                 "shims/up.h:1: shims may not use interpose");
}

Test(structure, finds_an_include_of_a_private_file) {
  expect_finding(check_with("shims/more.h", "#include \"core/base/inner.h\""),
                 "shims/more.h:1: inner.h is not public in core/base");
}

Test(structure, finds_permissions_that_nobody_needs) {
  expect_finding(check_with_rules("uses = ['shims']"), "toml:13: interpose includes nothing of");
  expect_finding(check_with_rules("public = ['load.cpp']"), "toml:13: nothing outside includes");
  expect_finding(check_with("tests/a_test.cpp", ""), "toml:4: nothing outside includes tested.h");
}

Test(structure, finds_mistakes_in_the_rules) {
  expect_finding(check_with_rules("uses = ['core/next']\n[[subsystem]]\nfolder = 'core/next'"),
                 "toml:13: core/next is not listed before interpose");
  expect_finding(check_with_rules("[[subsystem]]\nfolder = 'core/gone'"), "toml:14: the library");
  expect_finding(check_with_rules("[[subsystem]]\nfolder = 'shims'"), "toml:9: shims is listed");
  const Outcome misspelt = check_with_rules("use = []");
  EXPECT_THAT(misspelt, misspelt.status == 2 && contains(misspelt.errors, "'use'"));
}

Test(structure, allows_25_files_in_a_folder_and_no_more) {
  Files files;
  for (int i = 0; i < 24; ++i) files["interpose/" + std::to_string(i) + ".h"] = "";
  expect_pass(check_with(files));
  files["interpose/versions.map"] = "";
  expect_finding(check_with(files), "interpose: has 26 files");
}

Test(structure, finds_a_cycle_that_no_headers_form_alone) {
  const Outcome outcome = check_with({{"shims/a.h", ""},
                                      {"shims/a.cpp", "#include \"shims/b.def\""},
                                      {"shims/b.def", ""},
                                      {"shims/b.h", "\n#include \"shims/c.h\""},
                                      {"shims/c.h", "#include \"shims/a.h\""}});
  expect_finding(outcome, "a cycle of 3 modules");
  expect_finding(outcome, "shims/b.h:2: includes shims/c.h");
}

Test(structure, finds_what_belongs_under_arch) {
  expect_finding(check_with("shims/jump.S", ""), "shims/jump.S:1: assembly belongs under arch/");
  for (const std::string code : {
           R"(void f() { asm("pause"); })",
           R"(void f() { if (x) asm("pause"); })",
           R"(void f() { for (;;) asm("pause"); })",
           R"(void f() { __asm__ volatile("" ::: "memory"); })",
           R"(#define RELAX asm("pause"))",
           R"(register long d asm("r10");)",
           R"(auto url = "a://b"; long n = 1'000 + frame.rip + '"';)",
           "void f() { __builtin_ia32_pause(); }",
           "void* p = __builtin_thread_pointer();",
           "#include <cpuid.h>",
           "#include <asm/prctl.h>",
           "[[gnu::naked]] void f();",
           "long sp = registers[REG_RSP];",
           "char xmm0[16];",
       }) {
    expect_finding(check_with("shims/more.h", "/* two\nlines */\n" + code), "shims/more.h:3: ");
  }
}

Test(structure, allows_comments_symbol_labels_and_longer_words) {
  expect_pass(check_with("shims/more.h", R"(#pragma once
[[gnu::weak]] extern const char start[] asm("__ehdr_start");  // rax, asm("nop")
const char* options() asm("__asan_default_options"); /* rsp
#include "interpose/load.cpp" */
int strip, ripe, resident; auto text = "no asm here";
)"));
}

}  // namespace weft::test
