// Criterion assertions about an outcome, which print its whole report when they fail.
#pragma once

#include <criterion/criterion.h>

#define EXPECT_THAT(outcome, condition) \
  cr_expect(condition, "%s\n%s", #condition, (outcome).report().c_str())

#define ASSERT_THAT(outcome, condition) \
  cr_assert(condition, "%s\n%s", #condition, (outcome).report().c_str())
