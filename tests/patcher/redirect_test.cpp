// Patches real sites and runs them.
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "core/base/sys.h"
#include "interpose/arch/x86_64/rewrite/code.h"
#include "interpose/objects/objects.h"
#include "interpose/patch/patch.h"
#include "tests/patcher/fake_machine.h"

namespace weft::test {
namespace {

// The layout of `many` in sites.S.
constexpr int kManySites = 1024;
uintptr_t one_of_many(int index, void* library = nullptr) {
  return label("many", library) + index * 33;
}
uintptr_t site_in(uintptr_t one_of_many) { return one_of_many + 10; }

// Whether the function, which must work either way, goes through the gate.
bool takes_gate(uintptr_t function, long argument = 0) {
  const FakeMachine machine;
  if (call(function, argument) != getpid()) cr_assert_fail("the function gave a wrong result");
  return machine.inline_calls == 1 && machine.libc_calls == 0;
}

void protect_page_of(uintptr_t address, int protection) {
  cr_assert(sys::call(SYS_mprotect, address & -kPageSize, kPageSize, protection) == 0);
}

// Moves the calling thread to one of its CPUs, counted round.
void pin_to_cpu(int ordinal) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  ordinal %= CPU_COUNT(&cpus);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus) && ordinal-- != 0) CPU_CLR(cpu, &cpus);
  }
  sched_setaffinity(0, sizeof cpus, &cpus);
}

void redirect_all_of_libc() {
  const Range code = patch::find_segment(label("getppid")).value().code;
  for (uintptr_t address = code.begin; address + 2 <= code.end; ++address) {
    if (peek<uint16_t>(address) == 0x050f) patch::redirect_site(address);
  }
}

}  // namespace

TestSuite(patch_redirect, .init = prepare_patcher, .timeout = 60);

Test(patch_redirect, each_shape_reaches_the_gate_and_keeps_its_syscall) {
  for (const std::string name :
       {"simple", "relative", "hopping", "inner_padding", "fatal_call", "joining", "ends_early",
        "split_head", "after_branch", "unlisted"}) {
    cr_expect(!takes_gate(label(name)), "%s", name.c_str());
    patch::redirect_site(label(name + "_site"));
    cr_expect(takes_gate(label(name), 0) && takes_gate(label(name), 1), "%s", name.c_str());
    cr_expect(peek<uint16_t>(label(name + "_site")) == 0x050f, "%s", name.c_str());
  }
}

Test(patch_redirect, a_branch_before_the_site_still_avoids_the_call) {
  const FakeMachine machine;
  patch::redirect_site(label("after_branch_site"));
  cr_expect(call(label("after_branch"), 2) == SYS_getpid);
  cr_expect(machine.inline_calls == 0);
  const uintptr_t stub = patch::near_jump_target(label("after_branch_patch"));
  cr_expect(patch::program_address(stub + 8) == label("after_branch_site") - 2, "the branch");
  cr_expect(patch::program_address(stub + 14) == label("after_branch_site"), "what follows it");
}

Test(patch_redirect, a_stub_keeps_the_flags_and_the_red_zone) {
  const FakeMachine machine;
  patch::redirect_site(label("keeps_state_site"));
  cr_expect(call(label("keeps_state")) == 42);
  cr_expect(machine.inline_calls == 1);
}

Test(patch_redirect, a_second_patch_catches_a_path_that_the_first_missed) {
  const uintptr_t function = label("hidden_join");
  patch::redirect_site(label("hidden_join_site"));
  cr_expect(takes_gate(function, 0) && !takes_gate(function, 1));
  patch::redirect_site(label("hidden_join_site"));
  cr_expect(takes_gate(function, 0) && takes_gate(function, 1));
}

Test(patch_redirect, addresses_in_stubs_and_hops_map_back_to_the_program) {
  const uintptr_t overwritten = label("simple_patch");
  const uintptr_t site = label("simple_site");
  patch::redirect_site(site);
  const uintptr_t stub = patch::near_jump_target(overwritten);
  cr_expect(patch::program_address(stub) == overwritten);
  cr_expect(patch::program_address(stub + 5) == overwritten + 5);
  cr_expect(patch::program_address(stub + 7) == site, "the lea");
  cr_expect(patch::program_address(stub + 14) == site, "the jump to the gate");

  const uintptr_t hop = label("hopping_hop");
  cr_expect(patch::program_address(hop) == hop);
  patch::redirect_site(label("hopping_site"));
  cr_expect(patch::program_address(hop) == label("hopping_patch"));
  for (const uintptr_t other : {uintptr_t{0}, overwritten, site, UINTPTR_MAX}) {
    cr_expect(patch::program_address(other) == other);
  }
}

Test(patch_redirect, threads_may_run_a_site_while_it_is_patched) {
  std::atomic<uintptr_t> current = one_of_many(0);
  std::atomic<uintptr_t> last_run = 0;
  std::atomic<long> wrong_results = 0;
  const auto run_sites = [&, pid = getpid()](int cpu) {
    pin_to_cpu(cpu);
    const FakeMachine machine;
    while (const uintptr_t function = current) {
      wrong_results += call(function) != pid;
      last_run = function;
    }
  };
  std::thread first(run_sites, 1);
  std::thread second(run_sites, 3);
  pin_to_cpu(0);  // left to itself, the kernel may run all three by turns
  for (int index = 0; index < kManySites; ++index) {
    const uintptr_t function = one_of_many(index);
    current = function;
    while (last_run != function) usleep(1);
    patch::redirect_site(site_in(function));
  }
  current = 0;
  first.join();
  second.join();
  cr_expect(wrong_results == 0);
  for (int index = 0; index < kManySites; ++index) {
    const uintptr_t function = one_of_many(index);
    cr_assert(takes_gate(function) == (function % 64 != 63), "site %d", index);
  }
}

Test(patch_redirect, a_fork_between_pause_and_resume_gets_whole_sites) {
  std::atomic<int> reached = 0;
  std::thread patcher([&] {
    for (; reached < kManySites; ++reached) {
      patch::redirect_site(site_in(one_of_many(reached)));
      usleep(1);
    }
  });
  const uintptr_t simple = label("simple");
  const uintptr_t simple_site = label("simple_site");
  const uintptr_t many = one_of_many(0);
  do {
    patch::pause();
    const bool sound = holds_in_child([&] {
      patch::resume();
      const FakeMachine machine;
      const bool works = call(many + reached % kManySites * 33) == getpid();
      if (!works || try_to_prepare_patcher() || executable_mappings().contains("rwx")) {
        return false;
      }
      patch::redirect_site(simple_site);
      return takes_gate(simple);
    });
    patch::resume();
    cr_expect(sound);
    usleep(100);
  } while (reached < kManySites);
  patcher.join();
}

Test(patch_redirect, nothing_is_patched_while_paused_or_once_forbidden) {
  patch::pause();
  patch::redirect_site(label("simple_site"));
  patch::resume();
  cr_expect(!takes_gate(label("simple")));

  patch::redirect_site(label("simple_site"));
  patch::forbid();
  patch::redirect_site(label("relative_site"));
  cr_expect(takes_gate(label("simple")));
  cr_expect(!takes_gate(label("relative")));
}

Test(patch_redirect, the_mappings_look_as_they_did) {
  const std::string before = executable_mappings();
  patch::redirect_site(label("simple_site"));
  patch::redirect_site(label("hopping_site"));
  cr_expect(takes_gate(label("simple")));
  cr_expect(executable_mappings() == before, "%s", executable_mappings().c_str());
}

Test(patch_redirect, protections_that_the_program_set_are_kept) {
  const uintptr_t far_away = one_of_many(kManySites / 2);
  protect_page_of(far_away, PROT_READ | PROT_WRITE | PROT_EXEC);
  patch::redirect_site(site_in(far_away));
  patch::redirect_site(label("simple_site"));
  cr_expect(!takes_gate(far_away));
  cr_expect(takes_gate(label("simple")));
  cr_expect(executable_mappings().contains("rwx"));
}

Test(patch_redirect, generated_code_and_the_vdso_are_left_alone) {
  void* page = sys::map(kPageSize);
  const auto copy = reinterpret_cast<uintptr_t>(page);
  std::memcpy(page, reinterpret_cast<void*>(one_of_many(0)), 33);
  protect_page_of(copy, PROT_READ | PROT_EXEC);
  patch::redirect_site(site_in(copy));
  cr_expect(!takes_gate(copy));
  cr_expect(!patch::find_segment(getauxval(AT_SYSINFO_EHDR) + 0x800));
}

Test(patch_redirect, a_library_that_is_loaded_again_and_again_reuses_its_stubs) {
  if (!dlsym(RTLD_DEFAULT, "_dl_find_object")) cr_skip_test("needs glibc 2.35");
  std::string mappings;
  for (int round = 0; round < 600; ++round) {  // 1,200 stubs would need a third arena
    void* library = dlopen(sites_library(), RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    const uintptr_t hop = label("hopping_hop", library);
    cr_assert(patch::program_address(hop) == hop);
    for (const std::string name : {"relative", "hopping"}) {
      patch::redirect_site(label(name + "_site", library));
      cr_assert(takes_gate(label(name, library)), "%s, round %d", name.c_str(), round);
    }
    dlclose(library);
    if (round == 1) mappings = executable_mappings();
  }
  cr_expect(executable_mappings() == mappings);
}

Test(patch_redirect, the_room_for_stubs_is_bounded) {
  if (!dlsym(RTLD_DEFAULT, "_dl_find_object")) cr_skip_test("needs glibc 2.35");
  int patched = 0;
  for (int round = 0; round < 18; ++round) {
    void* library = dlopen(sites_library(), RTLD_NOW);
    const uintptr_t first = one_of_many(0, library);
    for (int index = 0; index < kManySites; ++index) {
      const uintptr_t function = one_of_many(index, library);
      patch::redirect_site(site_in(function));
      patched += takes_gate(function);
    }
    dlclose(library);
    // The next copy must go elsewhere.
    sys::call(SYS_mmap, first & -kPageSize, kPageSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
              0);
  }
  cr_expect(patched > 15'000 && patched <= 16'384, "%d", patched);
}

Test(patch_redirect, patching_fits_in_12_kib_of_stack) {
  constexpr size_t kStackSize = 12 << 10;
  auto* guard = static_cast<char*>(sys::map(kPageSize + kStackSize));
  protect_page_of(reinterpret_cast<uintptr_t>(guard), PROT_NONE);
  static uintptr_t site;
  site = label("hopping_site");
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = guard + kPageSize, .ss_flags = 0, .ss_size = kStackSize};
  callee.uc_link = &caller;
  makecontext(&callee, [] { patch::redirect_site(site); }, 0);
  swapcontext(&caller, &callee);
  cr_expect(takes_gate(label("hopping")));
}

Test(patch_redirect, libc_works_with_every_site_patched_and_takes_its_own_gate) {
  cr_expect(patch::in_libc(label("getppid")) && !patch::in_libc(label("simple")));
  cr_expect(holds_in_child([] {
    static const FakeMachine machine;  // _exit needs it too
    redirect_all_of_libc();
    const auto takes_libc_gate = [&](const auto& action) {
      const long before = machine.libc_calls;
      return action() && machine.libc_calls > before;
    };
    int ends[2];
    char byte = 0;
    const auto write_in_thread = [&] {
      std::thread([&] { byte = write(ends[1], "x", 1); }).join();
      return byte == 1;
    };
    return takes_libc_gate([&] { return pipe(ends) == 0; }) && takes_libc_gate(write_in_thread) &&
           takes_libc_gate([&] { return read(ends[0], &byte, 1) == 1 && byte == 'x'; }) &&
           takes_libc_gate([] { return syscall(SYS_getpid) == sys::call(SYS_getpid); }) &&
           takes_libc_gate([] { return sched_yield() == 0; }) &&
           takes_libc_gate([] { return system("exit 3") == 3 << 8; }) && machine.inline_calls == 0;
  }));
}

TestSuite(patch_prepare, .timeout = 60);

Test(patch_prepare, gives_a_reason_where_code_may_not_be_written) {
  constexpr int kSetMdwe = 65;  // PR_SET_MDWE, with PR_MDWE_REFUSE_EXEC_GAIN
  if (prctl(kSetMdwe, 1, 0, 0, 0) != 0) cr_skip_test("needs Linux 6.3");
  const char* reason = try_to_prepare_patcher();
  cr_assert(reason && std::strstr(reason, "forbids making memory executable"));
  patch::redirect_site(label("simple_site"));
  cr_expect(!takes_gate(label("simple")));
}

Test(patch_prepare, keeps_the_decoder_out_of_the_programs_scope) {
  prepare_patcher();
  cr_expect(!dlsym(RTLD_DEFAULT, "ZydisDecoderInit"));
}

}  // namespace weft::test
