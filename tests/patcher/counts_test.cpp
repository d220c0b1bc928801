// When a site that traps is offered for patching.
#include <criterion/criterion.h>

#include <set>
#include <vector>

#include "interpose/patch/patch.h"
#include "tests/patcher/fake_machine.h"

namespace weft::test {
namespace {

int traps_until_offered(uintptr_t site) {
  int traps = 1;
  while (!patch::count_trap(site)) ++traps;
  return traps;
}

}  // namespace

TestSuite(patch_counts, .init = prepare_patcher, .timeout = 60);

Test(patch_counts, a_site_that_cannot_be_patched_is_offered_ever_more_rarely) {
  const uintptr_t site = label("no_padding_site");
  std::vector<int> offers;
  for (int trap = 1; trap <= 100'000; ++trap) {
    if (!patch::count_trap(site)) continue;
    offers.push_back(trap);
    patch::redirect_site(site);
  }
  cr_expect((offers == std::vector{4, 64, 1024, 16384}));
}

Test(patch_counts, a_site_is_offered_again_soon_if_the_patcher_was_busy) {
  const uintptr_t site = label("simple_site");
  cr_expect(traps_until_offered(site) == 4);
  patch::pause();
  patch::redirect_site(site);
  patch::resume();
  cr_expect(traps_until_offered(site) == 4);
}

Test(patch_counts, more_sites_than_counters_all_get_their_turn) {
  std::set<uintptr_t> trapping;
  for (uintptr_t index = 0; index < 3000; ++index) trapping.insert(0x400000 + index * 64);
  for (int round = 0; round < 2000; ++round) std::erase_if(trapping, patch::count_trap);
  cr_expect(trapping.empty(), "%zu sites starved", trapping.size());
}

}  // namespace weft::test
