// The default number of Ps, from affinity and from cgroup files in a scratch folder.
#include "core/config/usable_cpus.h"

#include "core/resources/own_descriptors.h"

#include <criterion/criterion.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/harness/files.h"

namespace weft::test {
namespace {

constexpr uint32_t kNoQuota = UINT32_MAX;

uint32_t cpus_of(const std::string& membership, std::map<std::string, std::string> files) {
  const ScratchFolder root;
  files["membership"] = membership;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  usable_cpus((root / "membership").c_str(), root.path());
  const uint32_t cpus = cpus_by_quota();
  own::close_all();
  return cpus;
}

}  // namespace

TestSuite(usable_cpus, .timeout = 30);

Test(usable_cpus, quota_is_rounded_up) {
  cr_expect(cpus_of("0::/", {{"cpu.max", "1000 100000"}}) == 1);
  cr_expect(cpus_of("0::/", {{"cpu.max", "200000 100000"}}) == 2);
  cr_expect(cpus_of("0::/", {{"cpu.max", "200001 100000"}}) == 3);
}

Test(usable_cpus, tightest_ancestor_counts) {
  cr_expect(cpus_of("0::/a/b/c", {{"cpu.max", "800 100"},
                                  {"a/cpu.max", "300 100"},
                                  {"a/b/c/cpu.max", "max 100"},
                                  {"other/cpu.max", "100 100"}}) == 3);
}

Test(usable_cpus, version_1_needs_the_cpu_controller) {
  const std::map<std::string, std::string> files{{"cpu/cpu.cfs_quota_us", "-1"},
                                                 {"cpu/cpu.cfs_period_us", "100"},
                                                 {"cpu/a/cpu.cfs_quota_us", "400"},
                                                 {"cpu/a/cpu.cfs_period_us", "100"}};
  cr_expect(cpus_of("5:memory:/b\n4:cpuacct,cpu:/a\n0::/", files) == 4);
  cr_expect(cpus_of("5:cpuset:/a\n4:cpu:/", files) == kNoQuota);
}

Test(usable_cpus, missing_and_odd_files_set_no_quota) {
  usable_cpus("", "");
  cr_expect(cpus_by_quota() == kNoQuota);
  for (const char* text : {"", "max 100000", "100", "100 0", "0 100", "words"}) {
    cr_expect(cpus_of("0::/a", {{"a/cpu.max", text}}) == kNoQuota, "%s", text);
  }
}

Test(usable_cpus, quota_is_followed_up_to_that_of_an_ancestor) {
  const ScratchFolder root;
  std::filesystem::create_directories(root / "service");
  std::ofstream(root / "membership") << "0::/service\n";
  std::ofstream(root / "cpu.max") << "600000 100000\n";
  std::ofstream(root / "service/cpu.max") << "100000 100000\n";
  cr_expect(usable_cpus((root / "membership").c_str(), root.path()) == 1);
  std::ofstream(root / "service/cpu.max") << "400000 100000\n";
  cr_expect(cpus_by_quota() == 4);
  std::ofstream(root / "service/cpu.max") << "max 100000\n";
  cr_expect(cpus_by_quota() == 6);
}

Test(usable_cpus, affinity_is_a_limit) {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  cr_assert(sched_setaffinity(0, sizeof one, &one) == 0);
  cr_expect(usable_cpus() == 1);
}

}  // namespace weft::test
