// A property is a random sequence of steps whose results depend on the seed alone, however the
// threads are scheduled. It prints them, and the test compares the kernel's transcript with weft's.
//
//   SEED=7 properties/program descriptors
#pragma once

#include <string>

#include "tests/stress/support/parameter.h"
#include "tests/stress/support/threads.h"

// The number, or the name of errno if it is negative.
inline std::string told(long result) {
  return result < 0 ? strerrorname_np(errno) : std::to_string(result);
}

// One line of the transcript. A run that hangs or crashes has written all lines up to there.
template <class... Values>
void record(const Values&... values) {
  const auto text = []<class T>(const T& value) -> std::string {
    if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else {
      return value;
    }
  };
  std::string line = ((text(values) + ' ') + ...);
  line.back() = '\n';
  CHECK_EQUAL(write(STDOUT_FILENO, line.data(), line.size()), line.size());
}

inline Random begin_transcript() {
  closefrom(STDERR_FILENO + 1);  // descriptor numbers are part of the transcript
  signal(SIGPIPE, SIG_IGN);
  return Random(parameter("SEED", 1));
}
