// pthread_setattr_default_np applies to every later thread that names no attributes.
#include "tests/programs/support/program.h"

CASE(changed_default_attributes_reach_later_threads) {
  constexpr size_t kSize = 24 << 20;
  const auto own_stack_size = [] {
    pthread_attr_t attributes;
    size_t size = 0;
    CHECK_EQUAL(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return size;
  };
  for (int i = 0; i < 3; ++i) join(start([&] { CHECK(own_stack_size() != kSize); }));
  pthread_attr_t larger;
  pthread_attr_init(&larger);
  pthread_attr_setstacksize(&larger, kSize);
  CHECK_EQUAL(pthread_setattr_default_np(&larger), 0);
  join(start([&] { CHECK_EQUAL(own_stack_size(), kSize); }));
}
