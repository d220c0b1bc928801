// Stacks in a crowd, where weft maps and unmaps them many at a time.
#include <malloc.h>
#include <semaphore.h>

#include <vector>

#include "tests/programs/support/descriptors.h"

namespace {

constexpr int kCrowd = 4500;
constexpr size_t kStackSize = 256 << 10;

thread_local long mark;

struct Member {
  pthread_t thread;
  sem_t may_end;
  char* bottom;
};

std::atomic<int> arrived;

void* live(void* argument) {
  Member& own = *static_cast<Member*>(argument);
  CHECK_EQUAL(mark, 0);
  mark = reinterpret_cast<long>(&own);
  pthread_attr_t attributes;
  size_t size = 0;
  CHECK_EQUAL(pthread_getattr_np(pthread_self(), &attributes), 0);
  pthread_attr_getstack(&attributes, reinterpret_cast<void**>(&own.bottom), &size);
  pthread_attr_destroy(&attributes);
  CHECK_EQUAL(size, kStackSize);
  *own.bottom = 'b';
  ++arrived;
  CHECK_EQUAL(sem_wait(&own.may_end), 0);
  CHECK(*own.bottom == 'b' && mark == reinterpret_cast<long>(&own));
  return nullptr;
}

// The members end in steps of `stride`, so that some stacks go while their neighbours are in use.
void run_crowd(int stride) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  std::vector<Member> crowd(kCrowd);
  arrived = 0;
  for (Member& member : crowd) {
    sem_init(&member.may_end, 0, 0);
    if (pthread_create(&member.thread, &attributes, live, &member) == EAGAIN)
      skip("the kernel refuses so many threads");
  }
  WAIT_UNTIL(arrived == kCrowd);
  const Channel probe = make_pipe();
  for (long step = 0; step < kCrowd; ++step) {
    Member& member = crowd[step * stride % kCrowd];
    CHECK_FAILS(write(probe.out, member.bottom - 1, 1), EFAULT);
    sem_post(&member.may_end);
    join(member.thread);
  }
}

size_t mapped_bytes() { return number_after(text_of("/proc/self/status"), "VmSize:", 10) << 10; }

}  // namespace

CASE(each_has_its_size_and_guard_and_is_unmapped_again) {
  mallopt(M_ARENA_MAX, 1);
  run_threads(1, [](void*) -> void* { return nullptr; });
  const size_t before = mapped_bytes();
  for (const int stride : {1, 7}) run_crowd(stride);
  WAIT_UNTIL(mapped_bytes() < before + kCrowd * kStackSize / 2);
}
