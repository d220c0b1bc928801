// Criterion's view of a verdict.
#pragma once

#include "tests/harness/expect.h"
#include "tests/stress/trials.h"

inline void expect_pass(const weft::test::Verdict& verdict) {
  cr_expect(verdict.empty(), "%s", verdict.c_str());
}
