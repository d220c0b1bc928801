#include "interpose/activation/program_rseq.h"

#include <sys/rseq.h>

#include <algorithm>
#include <cerrno>

#include "core/arch/x86_64/thread_pointer.h"
#include "core/base/sys.h"
#include "interpose/objects/symbols.h"

namespace weft::program_rseq {
namespace {

constexpr unsigned kSmallestArea = 32;

// glibc 2.35 and later say where each thread's area is, and that it is registered. Null otherwise.
unsigned* published_size() {
  auto* size = reinterpret_cast<unsigned*>(find_in_glibc("__rseq_size").begin);
  return size != nullptr && *size != 0 ? size : nullptr;
}

rseq* area_of_glibc() {
  if (published_size() == nullptr) return nullptr;
  return reinterpret_cast<rseq*>(thread_pointer() +
                                 peek<ptrdiff_t>(find_in_glibc("__rseq_offset").begin));
}

bool is_registered(const rseq* area) {
  return area != nullptr && static_cast<int32_t>(area->cpu_id) >= 0;
}

bool change_registration(int flags) {
  return sys::call(SYS_rseq, area_of_glibc(), std::max(*published_size(), kSmallestArea), flags,
                   RSEQ_SIG) == 0;
}

// A thread has room for one registration.
bool has_own_area() {
  alignas(kSmallestArea) rseq trial{};
  const long result = sys::call(SYS_rseq, &trial, kSmallestArea, 0, RSEQ_SIG);
  if (result == 0) sys::call(SYS_rseq, &trial, kSmallestArea, RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
  return result == -EINVAL;
}

// librseq looks glibc's name up as it loads, and has one of its own that ends alike.
bool some_object_finds_glibcs_area() {
  const uintptr_t glibcs = find_in_glibc("__rseq_offset").begin;
  for (const link_map* object = first_object(); object != nullptr; object = object->l_next) {
    const Symbols symbols(*object);
    const bool is_glibc = symbols.find("__rseq_offset").begin == glibcs ||
                          symbols.find("gnu_get_libc_version").begin != 0;
    if (!is_glibc && symbols.has_name_ending_in("rseq_offset")) return true;
  }
  return false;
}

bool was_registered = false;

}  // namespace

bool is_used() {
  return is_registered(area_of_glibc()) ? some_object_finds_glibcs_area() : has_own_area();
}

bool suspend() {
  was_registered = is_registered(area_of_glibc());
  return !was_registered || change_registration(RSEQ_FLAG_UNREGISTER);
}

void resume() {
  if (was_registered) change_registration(0);
}

// The word lies among the loader's data that is read-only after relocation.
void end_for_good() {
  unsigned* size = published_size();
  const uintptr_t page = sys::word(size) & -kPageSize;
  if (size == nullptr || sys::call(SYS_mprotect, page, kPageSize, PROT_READ | PROT_WRITE) != 0)
    return;
  *size = 0;
  sys::call(SYS_mprotect, page, kPageSize, PROT_READ);
}

}  // namespace weft::program_rseq
