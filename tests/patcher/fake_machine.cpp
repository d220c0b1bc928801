#include "tests/patcher/fake_machine.h"

#include <asm/prctl.h>
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "core/base/sys.h"
#include "interpose/patch/patch.h"

// Like a `syscall`, a gate may change only rcx and r11.
asm(R"(
.macro fake_gate name, counter
\name:
  mov %gs:\counter, %rcx
  lea 1(%rcx), %rcx
  mov %rcx, %gs:\counter
  lea -2(%r11), %rcx
  jmp *%rcx
.endm
.pushsection .text
fake_gate fake_libc_gate, 0
fake_gate fake_inline_gate, 8
.popsection
)");
extern "C" void fake_libc_gate();
extern "C" void fake_inline_gate();

namespace weft::test {

static_assert(offsetof(FakeMachine, libc_calls) == 0 && offsetof(FakeMachine, inline_calls) == 8);

FakeMachine::FakeMachine() { sys::call(SYS_arch_prctl, ARCH_SET_GS, this); }

uintptr_t label(const std::string& name, void* library) {
  void* address = dlsym(library ? library : RTLD_DEFAULT, name.c_str());
  if (!address) cr_assert_fail("no label %s", name.c_str());
  return reinterpret_cast<uintptr_t>(address);
}

const char* sites_library() { return WEFT_BUILD_DIRECTORY "/tests/patcher/sites.so"; }

const char* try_to_prepare_patcher() {
  return patch::prepare({fake_libc_gate, fake_inline_gate, nullptr});
}

void prepare_patcher() {
  const char* reason = try_to_prepare_patcher();
  cr_assert(!reason, "%s", reason);
}

bool holds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(50);  // a suite's .timeout ends only the parent
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

std::string executable_mappings() {
  std::ifstream maps("/proc/self/maps");
  std::string executable;
  for (std::string line; std::getline(maps, line);) {
    if (line[line.find(' ') + 3] == 'x') executable += line + '\n';
  }
  return executable;
}

}  // namespace weft::test
