#include "core/resources/own_descriptors.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/base/hash.h"
#include "core/base/spin_lock.h"

namespace weft {
namespace {

// Out of the way of select(), and of most programs, without making the kernel's table large.
constexpr rlim_t kHigh = 1024;

constinit SpinLock<Rank::descriptor_limit> limit_lock;  // held while the soft limit is raised

long duplicate(int fd, rlim_t from) { return sys::call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, from); }

rlimit read_limit() {
  limit_lock.assert_held();
  rlimit limit{};
  sys::call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  return limit;
}

rlim_t soft_limit() {
  const Locked locked(limit_lock);
  return read_limit().rlim_cur;
}

long duplicate_beyond_limit(int fd) {
  const Locked locked(limit_lock);
  const rlimit limit = read_limit();
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (limit.rlim_cur == limit.rlim_max ||
      sys::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised, nullptr) != 0) {
    return -EMFILE;
  }
  const long copy = duplicate(fd, limit.rlim_cur);
  rlimit found = raised;
  sys::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, &found);
  const bool program_has_set_it =
      found.rlim_cur != raised.rlim_cur || found.rlim_max != raised.rlim_max;
  if (program_has_set_it) sys::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &found, nullptr);
  return copy;
}

}  // namespace

long duplicate_high(int fd) {
  long copy = duplicate(fd, kHigh);
  if (copy >= 0 || copy == -EBADF) return copy;
  copy = duplicate_beyond_limit(fd);
  if (copy >= 0) return copy;
  const rlim_t limit = soft_limit();
  for (rlim_t room = 1; copy < 0 && room < 2 * limit; room *= 2) {
    copy = duplicate(fd, limit - std::min(room, limit));
  }
  return copy;
}

namespace own {
namespace {

// Numbers are stored plus one, so that zero means none.
constinit std::array<std::atomic<int>, static_cast<size_t>(Own::count)> numbers{};
constinit std::atomic<size_t> numbers_used{0};        // no later one has been adopted
constinit std::atomic<bool> any_has_been_low{false};  // below kHigh; set before the number is
constinit SpinLock<Rank::own_descriptors> moving;

// vacate() flips the side, and waits for those who pinned the numbers on the old one.
constinit std::atomic<uint32_t> current_side{0};
// Every poll pins them, so the counts are spread over several cache lines.
struct alignas(64) Pins {
  std::array<std::atomic<uint32_t>, 2> by_side{};
};
constinit std::array<Pins, 32> pins;

// Returns the descriptor that it had before, or -1.
int set_number(std::atomic<int>& number, long fd) {
  if (std::cmp_less(fd, kHigh)) any_has_been_low = true;
  return number.exchange(static_cast<int>(fd) + 1) - 1;
}

// `copy` takes the place of `number`'s descriptor. Returns once nobody uses the old one.
void renumber(std::atomic<int>& number, long copy) {
  moving.assert_held();
  set_number(number, copy);
  const uint32_t old_side = current_side.fetch_xor(1);
  spin_until([old_side] {
    // These three sleep with the numbers pinned.
    for (const Own sleeper : {Own::wake_poller, Own::wake_sysmon, Own::wake_first_thread}) {
      post(sleeper);
    }
    return std::ranges::all_of(pins, [&](const Pins& each) { return each.by_side[old_side] == 0; });
  });
}

}  // namespace

bool adopt(Own which, long fd) {
  if (fd < 0) return false;
  const long high = duplicate_high(static_cast<int>(fd));
  sys::call(SYS_close, fd);
  if (high < 0) return false;
  if (static_cast<size_t>(which) >= numbers_used) numbers_used = static_cast<size_t>(which) + 1;
  const int before = set_number(numbers[static_cast<size_t>(which)], high);
  if (before >= 0) sys::call(SYS_close, before);
  return true;
}

bool open_eventfd(Own which) {
  return adopt(which, sys::call(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK));
}

bool open_timerfd(Own which, clockid_t clock) {
  return adopt(which, sys::call(SYS_timerfd_create, clock, TFD_CLOEXEC | TFD_NONBLOCK));
}

bool is_out_of_the_way(Own which) { return std::cmp_greater_equal(Pinned()[which], kHigh); }

void close(Own which) {
  const Locked locked(moving);
  const int fd = numbers[static_cast<size_t>(which)].exchange(0) - 1;
  if (fd >= 0) sys::call(SYS_close, fd);
}

void close_all() {
  for (auto& number : numbers) {
    if (const int fd = number.exchange(0) - 1; fd >= 0) sys::call(SYS_close, fd);
  }
}

long write(int fd, const void* data, size_t size, long offset) {
  const long result = sys::call(offset < 0 ? SYS_write : SYS_pwrite64, fd, data, size, offset);
  auto& [calls, bytes] = this_anchor().machine_base()->own_writes;
  ++std::atomic_ref(calls);
  std::atomic_ref(bytes) += std::max(result, 0L);
  return result;
}

void post(Own which) {
  const uint64_t one = 1;
  write(Pinned()[which], &one, sizeof one);
}

void drain(int fd) {
  uint64_t count = 0;
  sys::call(SYS_read, fd, &count, sizeof count);
}

// The kernel refuses a poll of more descriptors than RLIMIT_NOFILE, which a sandbox may set to 0.
// select has no such rule.
void wait_for_any(std::span<pollfd> set, Nanos until) {
  timespec left = to_timespec(Deadline{until}.remaining());
  timespec* timeout = until == kNever ? nullptr : &left;
  if (sys::call(SYS_ppoll, set.data(), set.size(), timeout, nullptr, 0) != -EINVAL) return;

  std::array<uint64_t, 2048> bits{};
  const auto fits = [&](const pollfd& each) {
    return static_cast<size_t>(each.fd) < 64 * bits.size();
  };
  for (const pollfd& each : set) {
    if (fits(each)) bits[each.fd / 64] |= 1UL << each.fd % 64;
  }
  const int limit = std::min<int>(std::ranges::max(set, {}, &pollfd::fd).fd + 1, 64 * bits.size());
  if (sys::call(SYS_pselect6, limit, bits.data(), nullptr, nullptr, timeout, nullptr) <= 0) return;
  for (pollfd& each : set) {
    each.revents = fits(each) && (bits[each.fd / 64] >> each.fd % 64 & 1) != 0 ? POLLIN : 0;
  }
}

Pinned::Pinned() {
  Pins& own = bucket_for(pins, sys::word(this));
  for (;;) {
    const uint32_t side = current_side.load();
    count_ = &own.by_side[side];
    ++*count_;
    if (current_side.load() == side) return;
    --*count_;
  }
}

Pinned::~Pinned() { --*count_; }

int Pinned::operator[](Own which) const { return numbers[static_cast<size_t>(which)].load() - 1; }

int first_from(unsigned fd) {
  unsigned lowest = -1;
  for (const auto& number : std::span(numbers.data(), numbers_used.load(relaxed))) {
    const unsigned each = number.load(relaxed) - 1;
    if (each >= fd) lowest = std::min(lowest, each);
  }
  return static_cast<int>(lowest);
}

bool contains(int fd) {
  const int lowest = any_has_been_low.load(relaxed) ? 0 : kHigh;
  return fd >= lowest && first_from(fd) == fd;
}

long vacate(int fd) {
  const Locked locked(moving);
  auto* number = std::ranges::find(numbers, fd + 1, [](const auto& each) { return each.load(); });
  if (number == numbers.end()) return 0;
  const long moved = duplicate_high(fd);
  if (moved < 0) return moved;
  renumber(*number, moved);
  return 0;
}

bool any_below_limit() {
  const int lowest = first_from(0);
  return lowest >= 0 && std::cmp_less(lowest, soft_limit());
}

bool has_two_free_from(unsigned lowest) {
  const Pinned fds;
  const std::array copies{duplicate(fds[Own::epoll], lowest), duplicate(fds[Own::epoll], lowest)};
  for (const long copy : copies) {
    if (copy >= 0) sys::call(SYS_close, copy);
  }
  return std::ranges::min(copies) >= 0;
}

bool move_beyond_limit() {
  const Locked locked(moving);
  const rlim_t limit = soft_limit();
  for (auto& number : numbers) {
    const int fd = number.load() - 1;
    if (fd < 0 || std::cmp_greater_equal(fd, limit)) continue;
    const long copy = duplicate_beyond_limit(fd);
    if (copy < 0) return false;
    std::atomic<int>& leaving = numbers[std::to_underlying(Own::leaving)];
    set_number(leaving, fd);
    renumber(number, copy);
    leaving = 0;
    sys::call(SYS_close, fd);
  }
  return true;
}

void wait_for_vacate() {
  spin_until([] { return !moving.held(); });
}

}  // namespace own
}  // namespace weft
