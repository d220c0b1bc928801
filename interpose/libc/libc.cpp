#include "interpose/libc/libc.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstdarg>

#include "core/base/check.h"
#include "core/base/lasting.h"
#include "core/base/range.h"
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/objects/objects.h"
#include "interpose/objects/symbols.h"

namespace weft {
namespace {

WEFT_LASTING bool loaded = false;
WEFT_LASTING std::array<Range, 3> general_wrappers{};

template <auto Member, class Result, class... Args>
Result load_and_call(Args... args) noexcept {
  ensure_loaded();
  return (libc.*Member)(args...);
}

// For prctl and syscall, which take up to six more words.
template <auto Member, class Result, class First>
Result load_and_call(First first, ...) noexcept {  // NOLINT(cert-dcl50-cpp)
  std::array<long, 6> rest{};
  va_list words;
  va_start(words, first);
  for (long& word : rest) word = va_arg(words, long);
  va_end(words);
  ensure_loaded();
  return (libc.*Member)(first, rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]);
}

// The last to begin at or below it. dladdr would search through all of its symbols, at every start.
const link_map* object_of(void* function) {
  const link_map* found = nullptr;
  const auto address = reinterpret_cast<uintptr_t>(function);
  for (const link_map* map = first_object(); map != nullptr; map = map->l_next) {
    if (map->l_addr <= address && (found == nullptr || map->l_addr > found->l_addr)) found = map;
  }
  return found;
}

// dlvsym skips another interposer's unversioned symbol, and before glibc 2.36 dlsym finds libc's
// oldest version. So ask both.
void* find_next(const char* name, const char* version) {
  if (!libc_is_glibc()) return dlsym(RTLD_NEXT, name);
  void* exact = dlvsym(RTLD_NEXT, name, version);
  check(exact != nullptr, "glibc 2.34 or later is needed");
  void* nearest = dlsym(RTLD_NEXT, name);
  return nearest == exact || object_of(nearest) == object_of(exact) ? exact : nearest;
}

template <class... Functions>
bool any_is_wrapped(Functions*... next) {
  return (!patch::in_libc(reinterpret_cast<uintptr_t>(next)) || ...);
}

}  // namespace

WEFT_LASTING Libc libc = {
#define EXPORT(name, version, older) load_and_call<&Libc::name>,
#include "interpose/arch/x86_64/exports.def"
#undef EXPORT
#define OLD_EXPORT(name) load_and_call<&Libc::old_##name>,
#include "interpose/arch/x86_64/old_exports.def"
#undef OLD_EXPORT
};

WEFT_LASTING bool locks_are_wrapped = false;

void ensure_loaded() {
  if (loaded) return;
  loaded = true;
#define EXPORT(name, version, older) \
  libc.name = reinterpret_cast<decltype(libc.name)>(find_next(#name, #version));
#include "interpose/arch/x86_64/exports.def"
#undef EXPORT
#define OLD_EXPORT(name) \
  libc.old_##name = reinterpret_cast<decltype(libc.old_##name)>(find_next(#name, kOldestVersion));
#include "interpose/arch/x86_64/old_exports.def"
#undef OLD_EXPORT
  if (!libc_is_glibc()) dlerror();  // it lacks some, and the message is not for the program
}

void survey_libc() {
  if (!general_wrappers[0].empty()) return;  // some functions have been diverted since
  general_wrappers = {find_in_glibc("syscall"), find_in_glibc("tgkill"), find_in_glibc("gettid")};
  locks_are_wrapped = any_is_wrapped(
      libc.pthread_mutex_lock, libc.pthread_mutex_unlock, libc.pthread_cond_wait,
      libc.pthread_cond_timedwait, libc.pthread_cond_clockwait, libc.pthread_cond_signal,
      libc.pthread_cond_broadcast, libc.sem_wait, libc.sem_post, libc.pthread_barrier_wait,
      libc.sched_yield, libc.pthread_cancel);
}

bool is_in_general_wrapper(uintptr_t address) {
  return std::ranges::any_of(general_wrappers, [=](Range code) { return code.contains(address); });
}

}  // namespace weft
