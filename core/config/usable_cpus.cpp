#include "core/config/usable_cpus.h"

#include <fcntl.h>

#include "core/base/cpu_mask.h"
#include "core/base/lines.h"
#include "core/resources/own_descriptors.h"

namespace weft {
namespace {

constexpr uint32_t kMostCpus = 1024;

// Set at activation.
constinit uint32_t cpus_by_other_quotas = 0;
constinit int64_t period_of_kept_quota = 0;  // version 1 has that in a file of its own

// `line` is a quota, perhaps followed by its period.
uint32_t cpus_in(std::string_view line, int64_t period) {
  std::string_view word = take_until(line, ' ');
  const int64_t quota = take_number(word);
  if (!line.empty()) period = take_number(line);
  if (quota <= 0 || period <= 0) return UINT32_MAX;
  return static_cast<uint32_t>(std::min<int64_t>((quota + period - 1) / period, UINT32_MAX));
}

struct Quota {
  std::array<char, 768> path{};
  bool exists = false;
  int64_t period = 0;
  uint32_t cpus = UINT32_MAX;
};

Quota read_quota(std::string_view directory, bool unified) {
  Quota quota;
  if (!unified) {
    Text<768> path;
    path << directory << "/cpu.cfs_period_us";
    for_each_line(path.c_str(), [&](std::string_view line) { quota.period = take_number(line); });
  }
  Text<768> path;
  path << directory << (unified ? "/cpu.max" : "/cpu.cfs_quota_us");
  std::copy_n(path.view().data(), std::min(path.view().size(), quota.path.size() - 1),
              quota.path.data());
  for_each_line(path.c_str(), [&](std::string_view line) {
    quota.exists = true;
    quota.cpus = cpus_in(line, quota.period);
  });
  return quota;
}

bool has_cpu_controller(std::string_view controllers) {
  while (!controllers.empty()) {
    if (take_until(controllers, ',') == "cpu") return true;
  }
  return false;
}

void keep_tightest_quota(const char* membership, std::string_view root) {
  Quota tightest;
  cpus_by_other_quotas = UINT32_MAX;
  for_each_line(membership, [&](std::string_view path) {
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    const bool unified = controllers.empty();
    if (!unified && !has_cpu_controller(controllers)) return;
    if (path == "/") path = "";
    for (;;) {
      Text<704> directory;
      directory << root << (unified ? "" : "/cpu") << path;
      const Quota quota = read_quota(directory.view(), unified);
      cpus_by_other_quotas = std::min(cpus_by_other_quotas, std::max(quota.cpus, tightest.cpus));
      if (quota.cpus < tightest.cpus || !tightest.exists) tightest = quota;
      if (path.rfind('/') == std::string_view::npos) return;
      path = {path.data(), path.rfind('/')};
    }
  });
  period_of_kept_quota = tightest.period;
  const long fd = sys::call(SYS_openat, AT_FDCWD, tightest.path.data(), O_RDONLY | O_CLOEXEC);
  if (!own::adopt(Own::cpu_quota, fd)) cpus_by_other_quotas = tightest.cpus;
}

}  // namespace

uint32_t cpus_by_quota() {
  std::array<char, 64> text{};
  const long size =
      sys::call(SYS_pread64, own::Pinned()[Own::cpu_quota], text.data(), text.size(), 0);
  std::string_view rest(text.data(), std::max(size, 0L));
  return std::min(cpus_in(take_until(rest, '\n'), period_of_kept_quota), cpus_by_other_quotas);
}

uint32_t usable_cpus(const char* membership, std::string_view root) {
  keep_tightest_quota(membership, root);
  return std::max(cpus_usable_now(), 1U);
}

uint32_t cpus_usable_now() {
  return std::min({CpuMask::of(0).count(), cpus_by_quota(), kMostCpus});
}

}  // namespace weft
