#include "shims/io/rings.h"

#include <linux/io_uring.h>

#include <algorithm>

#include "core/sched/binding.h"
#include "shims/futex/futex.h"
#include "shims/io/file_table.h"
#include "shims/io/files.h"
#include "shims/kernel_state/change.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/memory/calls.h"
#include "shims/signal/signal.h"
#include "shims/signal/signalfd.h"
#include "shims/wait/wait.h"

namespace weft {
namespace rings {
namespace {

// These are newer than the oldest headers that weft builds with.
constexpr uint32_t kWideRequests = 1 << 10;      // IORING_SETUP_SQE128
constexpr uint32_t kNoIndexArray = 1 << 16;      // IORING_SETUP_NO_SQARRAY
constexpr uint32_t kInProgramsMemory = 3 << 14;  // IORING_SETUP_NO_MMAP and _REGISTERED_FD_ONLY
constexpr uint32_t kFlagsKnown = ((1 << 18) - 1) & ~kInProgramsMemory;
constexpr uint32_t kResize = 33;                 // IORING_REGISTER_RESIZE_RINGS
constexpr uint32_t kByRegisteredIndex = 1 << 4;  // IORING_ENTER_REGISTERED_RING
constexpr uint8_t kFirstFutexRequest = 51;
constexpr uint8_t kLastFutexRequest = 53;

struct Ring {
  int fd;
  uint32_t flags;
  uint32_t entries;  // 0 while the record is free
  io_sqring_offsets offsets;
  uintptr_t queue;
  uintptr_t requests;

  [[nodiscard]] bool read_word(uint32_t& into, uint32_t offset) const {
    return queue != 0 && read_user(into, reinterpret_cast<const uint32_t*>(queue + offset));
  }
};

// A record outlasts its ring, until another gets the number or the place.
constinit SpinLock<Rank::rings> lock;
constinit std::array<Ring, 256> known{};
constinit std::atomic<uint32_t> used{0};

Ring* find(int fd) {
  const std::span all(known.data(), used.load());
  const auto found = std::ranges::find(all, fd, &Ring::fd);
  return found != all.end() ? &*found : nullptr;
}

void note_setup(int fd, const io_uring_params* given) {
  io_uring_params parameters{};
  if (read_user(parameters, given) &&
      (parameters.flags & (IORING_SETUP_SQPOLL | ~kFlagsKnown)) == 0) {
    const Locked locked(lock);
    Ring* ring = find(fd);
    if (ring == nullptr && used < known.size()) ring = &known[used++];
    if (ring != nullptr)
      return void(*ring = {fd, parameters.flags, parameters.sq_entries, parameters.sq_off, 0, 0});
  }
  note_unknown_ring();
}

void note_request(const io_uring_sqe* address) {
  struct {
    uint8_t opcode;
    int fd;
  } request{};
  if (!copy_user(&request, address, sizeof request)) return;
  if (request.opcode >= kFirstFutexRequest && request.opcode <= kLastFutexRequest)
    futex::share_with_rings();
  if (request.opcode == IORING_OP_CLOSE && !files::is_hidden(request.fd)) files::forget(request.fd);
}

// False if they cannot be read.
bool note_requests(const Ring& ring) {
  uint32_t head = 0;
  uint32_t tail = 0;
  if (ring.requests == 0 || !ring.read_word(head, ring.offsets.head) ||
      !ring.read_word(tail, ring.offsets.tail)) {
    return false;
  }
  const size_t stride = (ring.flags & kWideRequests) != 0 ? 2 : 1;
  for (uint32_t left = std::min(tail - head, ring.entries); left != 0; --left, ++head) {
    uint32_t index = head & (ring.entries - 1);
    if ((ring.flags & kNoIndexArray) == 0 &&
        !ring.read_word(index, ring.offsets.array + index * sizeof index))
      break;
    if (index < ring.entries)
      note_request(reinterpret_cast<const io_uring_sqe*>(ring.requests) + index * stride);
  }
  return true;
}

void before_submitting(int fd, uint32_t flags) {
  if ((flags & kByRegisteredIndex) != 0) {
    for (const Ring& ring : std::span(known.data(), used.load())) note_requests(ring);
  } else if (const Ring* ring = find(fd); ring == nullptr || !note_requests(*ring)) {
    note_unknown_ring();
  }
}

void note_mapping(int fd, long offset, uintptr_t address) {
  if (used.load(relaxed) == 0) return;
  const Locked locked(lock);
  Ring* ring = find(fd);
  if (ring != nullptr && offset == IORING_OFF_SQ_RING) ring->queue = address;
  if (ring != nullptr && offset == IORING_OFF_SQES) ring->requests = address;
}

}  // namespace

void note_unknown_ring() {
  files::note_io_uring();
  futex::share_with_rings();
}

}  // namespace rings

long shim_io_uring_setup(Call& call) {
  const long fd = change_this_thread(call.system_call());
  if (fd >= 0) rings::note_setup(static_cast<int>(fd), call.arg<const io_uring_params*>(1));
  return fd;
}

long shim_io_uring_register(Call& call) {
  if ((call.arg<uint32_t>(1) & INT32_MAX) == rings::kResize) rings::note_unknown_ring();
  return change_this_thread(call.system_call());
}

long shim_mmap(Call& call) {
  const long address = map_for_program(call);
  if ((call.arg<int>(3) & MAP_SHARED) != 0 && !sys::failed(address))
    rings::note_mapping(call.arg<int>(4), call.arg(5), address);
  return address;
}

// A request belongs to the kernel thread that submitted it, and is cancelled when that ends.
long shim_io_uring_enter(Call& call) {
  // Those signals lie in weft's queues, where a ring cannot see them.
  if (signals::some_signalfd_reads_caught()) {
    return withdrawal::before_call(
        "an io_uring may wait on a signalfd for a signal that weft catches",
        withdrawal::Term::for_good);
  }
  if (bind(this_fiber(), kernel_state::kIoUring, "io_uring_enter") == nullptr) return -EAGAIN;
  files::note_io_uring();
  const auto flags = call.arg<unsigned>(3);
  if (call.arg<unsigned>(1) != 0) rings::before_submitting(call.arg<int>(0), flags);
  if ((flags & IORING_ENTER_GETEVENTS) == 0) return pass(call);

  // The mask to wait with is the fiber's business, and must not reach the M.
  SystemCall enter = call.system_call();
  io_uring_getevents_arg extended{};
  long error = 0;
  if ((flags & IORING_ENTER_EXT_ARG) == 0) {
    error = signals::mask_during_call(call.arg<const SignalSet*>(4), call.arg<size_t>(5));
    enter.args[4] = 0;
  } else if (call.arg<size_t>(5) == sizeof extended &&
             read_user(extended, call.arg<const io_uring_getevents_arg*>(4))) {
    error = signals::mask_during_call(reinterpret_cast<const SignalSet*>(extended.sigmask),
                                      extended.sigmask_sz);
    extended.sigmask = 0;
    enter.args[4] = sys::word(&extended);
  }
  if (error != 0) return error;
  const std::atomic<uint32_t>& breaks = this_machine().calls_broken_off;  // the fiber is bound
  uint32_t breaks_before = breaks.load();
  const long submitted = call_blocking(enter);
  // A count hides the end of the wait. If that was weft's doing, the wait goes on.
  enter.args[1] = 0;
  while (submitted > 0 && submitted == call.arg<unsigned>(1) &&
         std::exchange(breaks_before, breaks.load()) != breaks.load() &&
         !attend_while_waiting(this_fiber())) {
    if (!is_restart(call_blocking(enter))) break;
  }
  return submitted;
}

}  // namespace weft
