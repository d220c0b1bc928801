#include "tests/patcher/audit.h"

#include <algorithm>
#include <sstream>

namespace weft::test {
namespace {

using Line = Listing::Line;

bool any_in(const std::set<uintptr_t>& addresses, Range range) {
  const auto first = addresses.lower_bound(range.begin);
  return first != addresses.end() && *first < range.end;
}

bool is_any(const Line& line, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return line.is(start); });
}

bool is_filler(const Line& line) { return is_any(line, {"nop", "xchg   %ax,%ax", "int3"}); }

bool is_movable(const Line& line) {
  return !is_any(line, {"j", "call", "ret", "loop", "sys", "int", "ud", "hlt", "endbr", "xbegin",
                        "(bad)", ".byte"});
}

// Whether the range is whole instructions, all of which pass the test.
bool consists_of(const Listing& listing, Range range, bool (*test)(const Line&)) {
  uintptr_t address = range.begin;
  while (address < range.end) {
    const auto line = listing.lines.find(address);
    if (line == listing.lines.end() || !test(line->second)) return false;
    address = line->second.end;
  }
  return address == range.end;
}

bool calls_for_good(const Listing& listing, const Line& line) {
  const auto callee = listing.functions.find(line.target);
  if (!line.is("call") || callee == listing.functions.end()) return false;
  const Range function{callee->first, callee->second};
  return std::all_of(listing.jumps.lower_bound(function.begin),
                     listing.jumps.lower_bound(function.end),
                     [&](const auto& jump) { return function.contains(jump.second); });
}

const char* fault_of_hop(const Listing& listing, Range hop) {
  if (hop.size() < 5 || !consists_of(listing, hop, is_filler)) return "the hop is not padding";
  auto line = listing.lines.find(hop.begin);
  while (line != listing.lines.begin() && is_filler(line->second)) --line;
  if (!is_any(line->second, {"ret", "jmp"}) && !calls_for_good(listing, line->second))
    return "code falls through into the hop";
  if (any_in(listing.targets, {line->second.end, hop.end})) return "a branch leads into the hop";
  return any_in(listing.data, hop) ? "the hop is data" : nullptr;
}

const char* fault_of(const Listing& listing, const patch::Plan& plan) {
  const Range overwritten = plan.overwritten;
  if (!listing.sites.contains(plan.site)) return "the site is no syscall";
  const auto line = listing.lines.find(overwritten.begin);
  if (line == listing.lines.end() || line->second.end != overwritten.end) {
    return "it does not overwrite one whole instruction";
  }
  if (overwritten.size() < (plan.hop.empty() ? 5 : 2)) return "the jump does not fit";
  if (any_in(listing.targets, {overwritten.begin + 1, overwritten.end})) {
    return "it destroys a branch target";
  }
  if (any_in(listing.data, overwritten)) return "it overwrites data";
  const auto& [last_begin, last] = *std::prev(listing.lines.find(plan.site));
  const uintptr_t end_of_run = last.is("j") && !last.is("jmp") ? last_begin : plan.site;
  if (!consists_of(listing, {overwritten.begin, end_of_run}, is_movable)) {
    return "the run is not straight";
  }
  return plan.hop.empty() ? nullptr : fault_of_hop(listing, plan.hop);
}

}  // namespace

std::string audit(const Listing& listing, const std::vector<patch::Plan>& plans) {
  std::ostringstream faults;
  std::set<uintptr_t> written;
  for (const patch::Plan& plan : plans) {
    const char* fault = fault_of(listing, plan);
    for (const Range range : {plan.overwritten, plan.hop}) {
      if (any_in(written, range)) fault = "it overwrites another patch";
      for (uintptr_t byte = range.begin; byte < range.end; ++byte) written.insert(byte);
    }
    if (fault) faults << "site " << std::hex << plan.site << ": " << fault << '\n';
  }
  return faults.str();
}

std::set<uintptr_t> fully_patched(const Listing& listing, const std::vector<patch::Plan>& plans) {
  std::set<uintptr_t> sites;
  for (const patch::Plan& plan : plans) {
    if (!any_in(listing.targets, {plan.overwritten.end, plan.site + 1})) sites.insert(plan.site);
  }
  return sites;
}

}  // namespace weft::test
