#include "interpose/libc/libc.h"

#include <dlfcn.h>

#include <array>
#include <cstdarg>

#include "core/base/check.h"
#include "interpose/exports/cond.h"
#include "interpose/exports/door.h"
#include "interpose/patch/patch.h"

namespace weft {

WEFT_EXPORT(int, pthread_cond_signal, (pthread_cond_t*));
WEFT_EXPORT(int, pthread_cond_broadcast, (pthread_cond_t*));
WEFT_EXPORT(int, pthread_cancel, (pthread_t));

namespace {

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

void* object_of(void* function) {
  Dl_info info{};
  dladdr(function, &info);
  return info.dli_fbase;
}

// dlvsym skips another interposer's unversioned symbol, and before glibc 2.36 dlsym finds libc's
// oldest version. So ask both.
void* find_next(const char* name, const char* version) {
  void* exact = dlvsym(RTLD_NEXT, name, version);
  check(exact != nullptr, "glibc 2.34 or later is needed");
  void* nearest = dlsym(RTLD_NEXT, name);
  return nearest == exact || object_of(nearest) == object_of(exact) ? exact : nearest;
}

template <class Function, class Replacement>
bool divert(Function*& real, Replacement* replacement) {
  void* original =
      patch::divert(reinterpret_cast<void*>(real), reinterpret_cast<void*>(replacement));
  if (original != nullptr) real = reinterpret_cast<Function*>(original);
  return original != nullptr;
}

// Only these can end an exported wait. So they must also catch the callers that pass the exports
// by: glibc itself, RTLD_DEEPBIND libraries, and lookups in libc's own handle.
bool divert_wakers() {
  return divert(libc.pthread_cond_signal, weft_export_pthread_cond_signal) &&
         divert(libc.pthread_cond_broadcast, weft_export_pthread_cond_broadcast) &&
         divert(libc.pthread_cancel, weft_export_pthread_cancel);
}

}  // namespace

constinit Libc libc = {
#define EXPORT(name, version, older) load_and_call<&Libc::name>,
#include "interpose/libc/exports.def"
#undef EXPORT
};

void resolve_libc() {
#define EXPORT(name, version, older) \
  libc.name = reinterpret_cast<decltype(libc.name)>(find_next(#name, #version));
#include "interpose/libc/exports.def"
#undef EXPORT
}

const char* prepare_exports() {
  if (!learn_cond_layout()) return "glibc's condition variables have an unknown layout";
  static const bool diverted = divert_wakers();  // a forked child inherits the patches
  return diverted ? nullptr : "glibc's functions cannot be diverted";
}

}  // namespace weft
