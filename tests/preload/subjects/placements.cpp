// Cases that pass, for the tests of the harness. Each puts its threads in another place.
#include <sys/resource.h>

#include "tests/programs/support/processes.h"

namespace {

void use_a_thread() {
  join(start([] { CHECK_EQUAL(usleep(100), 0); }));
}

void be_nice() { CHECK_EQUAL(setpriority(PRIO_PROCESS, 0, 19), 0); }

// The limit on descriptors leaves weft none to start with.
void use_a_thread_with_no_descriptors() {
  rlimit before{};
  CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit none{0, before.rlim_max};
  CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &none), 0);
  use_a_thread();
  CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &before), 0);
}

}  // namespace

CASE(on_the_ps) { use_a_thread(); }

CASE(bound_for_one_cause, BOUND("setpriority")) { join(start(&be_nice)); }

CASE(bound_for_two_causes, BOUND("inherited setpriority")) {
  join(start([] {
    be_nice();
    use_a_thread();
  }));
}

CASE(aside, ASIDE("cannot be read")) { use_a_thread_with_no_descriptors(); }

CASE(in_a_forked_child, IN_CHILDREN_ONLY) { CHECK_EQUAL(status_of(in_child(&use_a_thread)), 0); }

ROLE(one_thread) { use_a_thread(); }

CASE(in_a_spawned_child_too, IN_CHILDREN_TOO) {
  use_a_thread();
  CHECK_EQUAL(status_of(spawn_role("one_thread")), 0);
}

CASE(bound_in_a_child, BOUND("setpriority"), IN_CHILDREN_TOO) {
  use_a_thread();
  CHECK_EQUAL(status_after(&be_nice), 0);
}

ROLE(no_thread) { puts("ok"); }

// Only main is a fiber, as the thread that weft activated for was refused.
ROLE(only_main) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1UL << 60);
  pthread_t thread;
  const auto body = [](void* none) { return none; };
  CHECK(pthread_create(&thread, &attributes, body, nullptr) != 0);
  puts("ok");
}

ROLE(one_child_of_two_stands_aside) {
  use_a_thread();
  CHECK_EQUAL(status_of(in_child(&use_a_thread)), 0);
  CHECK_EQUAL(status_of(spawn_role("stand_aside")), 0);
  puts("ok");
}

ROLE(stand_aside) { use_a_thread_with_no_descriptors(); }
