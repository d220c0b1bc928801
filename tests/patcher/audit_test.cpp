// Compares the planner with objdump on a few real libraries. `make check-patcher` takes them all.
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>

#include "tests/patcher/audit.h"
#include "tests/patcher/fake_machine.h"
#include "tests/patcher/image.h"

namespace weft::test {
namespace {

const link_map& load(const char* name) {
  void* library = dlopen(name, RTLD_LAZY);
  cr_assert(library, "%s", dlerror());
  const link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, &map);
  return *map;
}

// Audits the library, and returns the sites that get no patch.
std::set<uintptr_t> audit_library(const Listing& listing, const std::string& path) {
  const std::vector<patch::Plan> plans = Image(path).patch_everything();
  const std::string faults = audit(listing, plans);
  cr_expect(!plans.empty() && faults.empty(), "%s:\n%s", path.c_str(), faults.c_str());
  std::set<uintptr_t> trapping = listing.sites;
  for (const patch::Plan& plan : plans) trapping.erase(plan.site);
  return trapping;
}

// rt_sigreturn, and the code for setuid, which alone loads the call's number from memory. In some
// builds of glibc 2.36, a cond's waker also waits for an old group of waiters at a site that has
// only short instructions before it, and no padding within reach.
bool may_trap(const Listing& listing, uintptr_t site) {
  const std::string& before = std::prev(listing.lines.find(site))->second.text;
  static_assert(SYS_rt_sigreturn == 0xf);
  const std::string& function = listing.lines.at(site).symbol;
  const bool wakes_cond = function == "pthread_cond_signal" || function == "pthread_cond_broadcast";
  return before.ends_with("$0xf,%rax") || before.ends_with("),%eax") ||
         (wakes_cond && before.ends_with("%r12d,%eax"));
}

}  // namespace

TestSuite(patch_audit, .init = prepare_patcher, .timeout = 300);

Test(patch_audit, libc_is_patched_safely_at_all_sites_but_a_known_few) {
  const std::string path = load("libc.so.6").l_name;
  const Listing listing(path);
  cr_expect(listing.sites.size() > 300);
  for (const uintptr_t site : audit_library(listing, path)) {
    cr_expect(may_trap(listing, site), "%lx, after %s", site,
              listing.lines.at(site).symbol.c_str());
  }
}

Test(patch_audit, the_loader_and_libgomp_are_patched_safely) {
  const std::string loader = load("ld-linux-x86-64.so.2").l_name;
  audit_library(Listing(loader), loader);
  const std::string gomp = load("libgomp.so.1").l_name;
  cr_expect(audit_library(Listing(gomp), gomp).empty());
}

Test(patch_audit, planted_bad_plans_are_caught) {
  const Listing listing(sites_library());
  void* library = dlopen(sites_library(), RTLD_LAZY);
  const auto at = [&](const char* name) {
    return label(name, library) - load(sites_library()).l_addr;
  };
  const auto expect_fault = [&](const char* fault, const std::vector<patch::Plan>& plans) {
    const std::string found = audit(listing, plans);
    cr_expect(found.contains(fault), "wanted '%s', got '%s'", fault, found.c_str());
  };

  const uintptr_t mov = at("simple_patch");
  const patch::Plan good{at("simple_site"), {mov, mov + 5}, {}};
  cr_expect(audit(listing, {good}).empty());
  expect_fault("another patch", {good, good});
  expect_fault("one whole instruction", {{good.site, {mov, mov + 7}, {}}});
  expect_fault("one whole instruction", {{good.site, {mov + 1, mov + 6}, {}}});
  expect_fault("does not fit", {{good.site, {mov + 5, mov + 7}, {}}});
  expect_fault("no syscall", {{mov + 5, good.overwritten, {}}});

  uintptr_t site = at("skipped_prefix_site");
  expect_fault("destroys a branch target", {{site, {site - 7, site}, {}}});
  site = at("after_call_site");
  expect_fault("not straight", {{site, {site - 10, site - 5}, {}}});
  site = at("reads_itself_site");
  expect_fault("overwrites data", {{site, {site - 5, site}, {}}});

  // In each of these the `push` is three bytes before the site, and the padding ends at offset 16.
  const auto hop_in = [&](const std::string& name, uintptr_t offset) {
    const uintptr_t start = at(name.c_str());
    const uintptr_t end = at((name + "_site").c_str());
    return patch::Plan{end, {end - 3, end - 1}, {start + offset, start + 16}};
  };
  expect_fault("not padding", {hop_in("live_padding", 0)});
  expect_fault("falls through", {hop_in("live_padding", 2)});
  expect_fault("falls through", {hop_in("ordinary_call", 7)});
  expect_fault("leads into the hop", {hop_in("targeted_padding", 4)});
}

}  // namespace weft::test
