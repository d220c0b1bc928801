// What the planner chooses for each shape in sites.S.
#include <criterion/criterion.h>

#include "interpose/arch/x86_64/rewrite/plan.h"
#include "interpose/patch/patch.h"
#include "tests/patcher/fake_machine.h"

namespace weft::test {
namespace {

std::optional<patch::Plan> plan_for(const std::string& name) {
  const uintptr_t site = label(name + "_site");
  return patch::plan_site(patch::find_segment(site).value(), site);
}

}  // namespace

TestSuite(patch_plan, .init = prepare_patcher, .timeout = 60);

Test(patch_plan, overwrites_the_nearest_instruction_that_every_path_runs) {
  for (const std::string name : {"simple", "relative", "hopping", "joining", "ends_early",
                                 "split_head", "after_branch", "unlisted"}) {
    cr_expect(plan_for(name).value().overwritten.begin == label(name + "_patch"), "%s",
              name.c_str());
  }
}

Test(patch_plan, hops_through_padding_only_from_a_short_instruction) {
  cr_expect(plan_for("simple").value().hop.empty());
  cr_expect(plan_for("hopping").value().hop.begin == label("hopping_hop"));
  cr_expect(plan_for("inner_padding").value().hop.begin == label("inner_padding_hop"));
  cr_expect(plan_for("fatal_call").value().hop.begin == label("fatal_call_hop"));
}

Test(patch_plan, refuses_what_it_cannot_prove_safe) {
  for (const char* name : {"unlisted_operand", "unlisted_data", "no_padding", "after_call",
                           "live_padding", "targeted_padding", "ordinary_call", "table_padding",
                           "skipped_prefix", "after_data", "inside_operand", "breakpoint"}) {
    cr_expect(!plan_for(name), "%s", name);
  }
}

Test(patch_plan, does_not_take_the_nops_after_a_patch_for_padding) {
  cr_assert(plan_for("nops_after_patch").has_value());
  patch::redirect_site(label("nops_after_patch_site"));
  cr_expect(!plan_for("nops_after_patch"));
}

Test(patch_plan, tells_a_count_in_memory_from_a_spin) {
  cr_expect(patch::is_in_counting_loop(label("counting_loop")));
  cr_expect(patch::is_in_counting_loop(label("counting_loop_test")));
  cr_expect(!patch::is_in_counting_loop(label("fenced_spin")));
  cr_expect(!patch::is_in_counting_loop(label("simple")));
}

Test(patch_plan, notices_registers_beyond_sse) {
  cr_expect(!plan_for("simple").value().beyond_sse);
  cr_expect(plan_for("with_avx").value().beyond_sse);
  cr_expect(plan_for("with_x87").value().beyond_sse);
}

}  // namespace weft::test
