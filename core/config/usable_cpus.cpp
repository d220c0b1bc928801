#include "core/config/usable_cpus.h"

#include "core/base/cpu_mask.h"
#include "core/base/lines.h"

namespace weft {
namespace {

constinit uint32_t cpus_by_quota = 0;

// The first two numbers of a file; -1 for "max" and for what is missing.
std::array<int64_t, 2> read_numbers(std::string_view directory, std::string_view name) {
  Text<768> path;
  path << directory << name;
  std::array<int64_t, 2> numbers{-1, -1};
  for_each_line(path.c_str(), [&](std::string_view line) {
    for (int64_t& number : numbers) {
      std::string_view word = take_until(line, ' ');
      number = take_number(word);
    }
  });
  return numbers;
}

uint32_t quota_of(std::string_view directory, bool unified) {
  auto [quota, period] = read_numbers(directory, unified ? "/cpu.max" : "/cpu.cfs_quota_us");
  if (quota > 0 && !unified) period = read_numbers(directory, "/cpu.cfs_period_us")[0];
  if (quota <= 0 || period <= 0) return UINT32_MAX;
  return static_cast<uint32_t>(std::min<int64_t>((quota + period - 1) / period, UINT32_MAX));
}

bool has_cpu_controller(std::string_view controllers) {
  while (!controllers.empty()) {
    if (take_until(controllers, ',') == "cpu") return true;
  }
  return false;
}

}  // namespace

uint32_t cgroup_cpus(const char* membership, std::string_view root) {
  uint32_t cpus = UINT32_MAX;
  for_each_line(membership, [&](std::string_view path) {
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    const bool unified = controllers.empty();
    if (!unified && !has_cpu_controller(controllers)) return;
    if (path == "/") path = "";
    for (;;) {
      Text<704> directory;
      directory << root << (unified ? "" : "/cpu") << path;
      cpus = std::min(cpus, quota_of(directory.view(), unified));
      if (path.rfind('/') == std::string_view::npos) return;
      path = {path.data(), path.rfind('/')};
    }
  });
  return cpus;
}

uint32_t usable_cpus() {
  cpus_by_quota = std::min(cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"), 1024U);
  return std::max(cpus_usable_now(), 1U);
}

uint32_t cpus_usable_now() { return std::min(CpuMask::of(0).count(), cpus_by_quota); }

}  // namespace weft
