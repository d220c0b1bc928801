#include "interpose/load/obstacles.h"

#include <link.h>

#include <cstring>

#include "core/base/lasting.h"
#include "core/base/lines.h"
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/objects/objects.h"
#include "interpose/objects/symbols.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/seccomp/filters.h"
#include "shims/thread/scheduling.h"

namespace weft {

// Defined only where their run time is linked in.
#define RUNTIME_SYMBOL [[gnu::weak, gnu::visibility("default")]] extern const char
RUNTIME_SYMBOL address_sanitizer asm("__asan_init");
RUNTIME_SYMBOL thread_sanitizer asm("__tsan_init");
RUNTIME_SYMBOL memory_sanitizer asm("__msan_init");
RUNTIME_SYMBOL leak_sanitizer asm("__lsan_init");
RUNTIME_SYMBOL cgo asm("_cgo_topofstack");

namespace {

constexpr const char* kGoReason = "this is a Go program, which schedules its own threads";

struct Status {
  bool readable = false;
  int64_t threads = 0;
  int64_t seccomp_filters = 0;
  bool shadow_stack = false;
  bool has_locked_memory = false;
  bool is_traced = false;
};

WEFT_LASTING Status latest;

WEFT_LASTING int64_t inherited_filters = 0;
WEFT_LASTING bool has_own_dispatch = false;

Status read_status() {
  Status status;
  status.readable = for_each_line("/proc/self/status", [&](std::string_view line) {
    const std::string_view key = take_until(line, ':');
    line = trimmed(line);
    if (key == "Threads") status.threads = take_number(line);
    if (key == "VmLck") status.has_locked_memory = take_number(line) > 0;
    if (key == "TracerPid") status.is_traced = take_number(line) > 0;
    if (key == "Seccomp_filters") status.seccomp_filters = take_number(line);
    if (key == "x86_Thread_features") status.shadow_stack = take_prefix(line, "shstk");
  });
  return status;
}

bool has_go_note(const patch::Object& object, const Elf64_Phdr& segment) {
  if (segment.p_type != PT_NOTE) return false;
  const auto padded = [&](size_t size) { return (size + 3) & ~size_t{3}; };
  const uintptr_t start = object.bias + segment.p_vaddr;
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) + 4 <= segment.p_memsz;) {
    const auto* note = reinterpret_cast<const Elf64_Nhdr*>(start + at);
    if (std::memcmp(note + 1, "Go\0", 4) == 0) return true;
    at += sizeof *note + padded(note->n_namesz) + padded(note->n_descsz);
  }
  return false;
}

// The process must have one thread.
const char* find_among_objects() {
  patch::note_objects();
  for (const link_map* map = first_object(); map != nullptr; map = map->l_next) {
    if (std::string_view(map->l_name).contains("/vgpreload_")) {
      return "the program runs under valgrind";
    }
    const patch::Object object = patch::object_of(*map);
    for (const Elf64_Phdr& segment : object.headers) {
      if (has_go_note(object, segment)) return kGoReason;
    }
  }
  return nullptr;
}

}  // namespace

// Not by prctl, for which an inherited filter may kill the process. It does allow reading files.
void note_starting_conditions() { inherited_filters = read_status().seccomp_filters; }

bool has_locked_memory() { return latest.has_locked_memory; }
bool is_traced() { return latest.is_traced; }

void note_own_dispatch() { has_own_dispatch = true; }

const char* find_obstacle() {
  if (&address_sanitizer != nullptr || &thread_sanitizer != nullptr ||
      &memory_sanitizer != nullptr || &leak_sanitizer != nullptr) {
    return "the program is built with a sanitizer";
  }
  if (&cgo != nullptr) return kGoReason;
  const Status& status = latest = read_status();
  if (!status.readable) return "/proc/self/status cannot be read";
  if (status.seccomp_filters > inherited_filters + filters::count()) {
    return "the program has a seccomp filter that weft did not see being installed";
  }
  if (status.threads != 1) return "a kernel thread was started before weft could activate";
  if (const char* reason = find_among_objects()) return reason;
  if (inherited_filters != 0) filters::probe_inherited();
  if (const char* refused = filters::so_far().against_starting) return refused;
  if (has_own_dispatch) return kOwnDispatch;
  if (is_real_time(0)) return kRealTime;
  if (status.shadow_stack) return "the program uses a shadow stack";

  if (own_tid() != sys::call(SYS_getpid)) return "glibc's thread block has an unknown layout";
  return nullptr;
}

}  // namespace weft

// AddressSanitizer refuses to start if any library is preloaded before it. The program's own
// definition, and ASAN_OPTIONS, both win over this one.
extern "C" [[gnu::visibility("default")]] const char* asan_options() asm("__asan_default_options");
const char* asan_options() { return "verify_asan_link_order=0"; }
