#include "interpose/libc.h"

#include <dlfcn.h>

#include "core/check.h"
#include "interpose/exported.h"

namespace weft {
namespace {

template <auto Member, class Result, class... Args>
Result load_and_call(Args... args) noexcept {
  ensure_loaded();
  return (libc.*Member)(args...);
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

}  // namespace

constinit Libc libc = {
#define EXPORT(name, version, older) load_and_call<&Libc::name>,
#include "interpose/exports.def"
#undef EXPORT
};

void resolve_libc() {
#define EXPORT(name, version, older) \
  libc.name = reinterpret_cast<decltype(libc.name)>(find_next(#name, #version));
#include "interpose/exports.def"
#undef EXPORT
}

}  // namespace weft
