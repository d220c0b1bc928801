// A program's one argument names its case, so numbers come to it in the environment.
#pragma once

#include <cstdlib>

inline long parameter(const char* name, long fallback) {
  const char* text = getenv(name);
  return text != nullptr ? atol(text) : fallback;
}
