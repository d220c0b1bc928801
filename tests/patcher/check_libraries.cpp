// Audits the planner on each file whose path, ended by a zero byte, is on standard input. It prints
// what gets patched in each, and fails on any bad plan. With --sites it names the sites that would
// still trap.
#include <iostream>

#include "interpose/arch/x86_64/rewrite/decoder.h"
#include "tests/patcher/audit.h"
#include "tests/patcher/image.h"

namespace weft::test {
namespace {

struct Totals {
  size_t files = 0;
  size_t plans = 0;
  size_t bad_files = 0;
};

void check_library(const std::string& path, bool name_sites, Totals& totals) {
  ++totals.files;
  const std::vector<patch::Plan> plans = Image(path).patch_everything();
  if (plans.empty()) return;  // nothing to judge, and objdump is slow
  const Listing listing(path);
  const std::set<uintptr_t> full = fully_patched(listing, plans);
  std::set<uintptr_t> patched;
  for (const patch::Plan& plan : plans) patched.insert(plan.site);
  const std::string faults = audit(listing, plans);
  std::cout << path << ": " << listing.sites.size() << " sites, " << patched.size() << " patched, "
            << full.size() << " on every direct path\n"
            << faults << std::flush;
  totals.plans += plans.size();
  totals.bad_files += !faults.empty();

  for (const uintptr_t site : listing.sites) {
    if (!name_sites || full.contains(site)) continue;
    std::cout << "  " << std::hex << site << std::dec << " after " << listing.lines.at(site).symbol
              << (patched.contains(site) ? ": some paths trap\n" : ": traps\n");
  }
}

}  // namespace
}  // namespace weft::test

int main(int count, char** arguments) try {
  if (const char* reason = weft::patch::load_decoder()) throw std::runtime_error(reason);
  const bool name_sites = count > 1 && std::string(arguments[1]) == "--sites";
  weft::test::Totals totals;
  for (std::string path; std::getline(std::cin, path, '\0');) {
    weft::test::check_library(path, name_sites, totals);
  }
  std::cout << totals.files << " files, " << totals.plans << " plans, " << totals.bad_files
            << " files with a bad plan\n";
  return totals.plans > 0 && totals.bad_files == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
