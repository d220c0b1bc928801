// Stands in for the rest of weft: two gates that count their calls in a block at GS, and then run
// the site's own `syscall`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace weft::test {

// Serves the thread that makes it, and the threads which that one starts.
struct FakeMachine {
  FakeMachine();
  FakeMachine(const FakeMachine&) = delete;
  FakeMachine& operator=(const FakeMachine&) = delete;

  volatile long libc_calls = 0;
  volatile long inline_calls = 0;
};

// The address of a label of sites.S: in the runner, or in `library`.
uintptr_t label(const std::string& name, void* library = nullptr);

inline long call(uintptr_t function, long argument = 0) {
  return reinterpret_cast<long (*)(long)>(function)(argument);
}

// The path of sites.S as a library.
const char* sites_library();

// Returns null, or why the patcher cannot be used.
const char* try_to_prepare_patcher();

// A suite's .init.
void prepare_patcher();

// Runs `body` in a process with one thread, as Criterion's other threads have no GS block. True if
// it returned true.
bool holds_in_child(const std::function<bool()>& body);

// The lines of /proc/self/maps that are executable.
std::string executable_mappings();

}  // namespace weft::test
