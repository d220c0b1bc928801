// The functions that weft exports, and the real ones behind them.
#pragma once

#include <aio.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <ctime>

// Starts the definition of a row of exports.def. Its name in C++ is weft_export_NAME.
#define WEFT_EXPORT(result, name, parameters) extern "C" result weft_export_##name parameters

namespace weft {

// Until resolve_libc(), each pointer leads to a function that calls ensure_loaded() first.
struct Libc {
#define EXPORT(name, version, older) decltype(&::name) name;
#include "interpose/libc/exports.def"
#undef EXPORT
};

extern constinit Libc libc;

void resolve_libc();

// Runs at activation, after patch::prepare(). Returns null, or a reason to stand aside.
const char* prepare_exports();

// Where glibc keeps a thread's tid in its thread block. Activation verifies it.
inline constexpr size_t kTidOffset = 0x2d0;

inline int32_t& tid_in(uintptr_t thread_block) {
  return *reinterpret_cast<int32_t*>(thread_block + kTidOffset);
}

inline int32_t& own_tid() {
  return tid_in(reinterpret_cast<uintptr_t>(__builtin_thread_pointer()));
}

}  // namespace weft
