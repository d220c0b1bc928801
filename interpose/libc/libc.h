// The functions that weft exports, and the real ones behind them.
#pragma once

#include <aio.h>
#include <dlfcn.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstring>
#include <ctime>

// What only glibc has is weak, so that the library loads under another libc.
#pragma weak dlvsym
#pragma weak strerrordesc_np

// Starts the definition of a row of exports.def. Its name in C++ is weft_export_NAME.
#define WEFT_EXPORT(result, name, parameters) extern "C" result weft_export_##name parameters

namespace weft {

// Bits of a mutex's __kind. Static initialisers and shared memory make them part of glibc's ABI.
inline constexpr int kMutexType = 3;
inline constexpr int kMutexRobust = 16;
inline constexpr int kMutexInherits = 32;
inline constexpr int kMutexShared = 128;
inline constexpr int kMutexNoElision = 512;

// Until ensure_loaded(), each pointer leads to a function that calls that first.
struct Libc {
#define EXPORT(name, version, older) decltype(&::name) name;
#include "interpose/arch/x86_64/exports.def"
#undef EXPORT
#define OLD_EXPORT(name) int (*old_##name)(long, long, long, long) noexcept;
#include "interpose/arch/x86_64/old_exports.def"
#undef OLD_EXPORT
};

extern constinit Libc libc;

// Under any other, weft stays dormant and every export only forwards.
inline bool libc_is_glibc() { return &dlvsym != nullptr; }

// Fills `libc`, once. The library's constructor calls it, but another library's constructor may
// call an export earlier.
void ensure_loaded();

// Another preload, after weft, wraps a function that an export would answer by itself. It must see
// those calls, so all such exports only forward, and threads wait through the futex shim.
extern constinit bool locks_are_wrapped;

// Settles that, and finds the functions for is_in_general_wrapper(). Runs at activation.
void survey_libc();

// True inside libc's syscall(), tgkill() and gettid(), whose calls are the program's own choice.
bool is_in_general_wrapper(uintptr_t address);

}  // namespace weft
