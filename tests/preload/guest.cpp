// The library is a good guest: it brings no run time, takes few names and lives with other
// preloads.
#include <algorithm>

#include "tests/preload/programs.h"

namespace weft::test {
namespace {

Words output_of(const std::string& script, const std::string& file) {
  const Outcome outcome = run({{"bash", "-o", "pipefail", "-c", script, "bash", file}});
  ASSERT_THAT(outcome, outcome.status == 0 && !outcome.output.empty());
  return lines_of(outcome.output);
}

// As NAME@VERSION or NAME@@VERSION. Versions have absolute symbols of their own, which are left
// out.
Words exports_of(const std::string& file) {
  return output_of(
      R"(nm --dynamic --defined-only --with-symbol-versions "$1" | awk '$2 != "A" {print $3}')",
      file);
}

}  // namespace

TestSuite(guest, .timeout = 240);

Test(guest, needs_only_libc) {
  for (const std::string& name :
       output_of(R"(objdump -p "$1" | awk '$1 == "NEEDED" {print $2}')", library_path())) {
    cr_expect(name == "libc.so.6" || name.starts_with("ld-linux") || name.starts_with("libZy"),
              "it needs %s", name.c_str());
  }
}

Test(guest, exports_only_libcs_names_with_libcs_versions) {
  const Words libc = output_of(R"(ldd "$1" | awk '$1 == "libc.so.6" {print $3}')", library_path());
  const Words allowed = exports_of(libc[0]);
  for (const std::string& symbol : exports_of(library_path())) {
    cr_expect(std::ranges::count(allowed, symbol) == 1 || symbol.starts_with("weft_") ||
                  symbol == "__asan_default_options",
              "it exports %s", symbol.c_str());
  }
}

Test(guest, never_calls_the_allocator) {
  for (const std::string& name :
       output_of(R"(nm --dynamic --undefined-only --format=just-symbols "$1" | cut -d@ -f1)",
                 library_path())) {
    cr_expect(!name.ends_with("alloc") && !name.starts_with("_Z"), "it imports %s", name.c_str());
  }
}

Test(guest, lives_with_jemalloc_before_or_after_it) {
  const std::string jemalloc = "libjemalloc.so.2";
  for (const std::string& order :
       {jemalloc + ' ' + library_path(), library_path() + ' ' + jemalloc}) {
    // Its background threads start while it initialises, inside the first malloc.
    // It finds pthread_create with RTLD_NEXT, so from behind weft its thread gets there first.
    for (const std::string background : {"false", "true"}) {
      if (background == "true" && order.ends_with(jemalloc)) continue;
      for (const Words& arguments : {program("malloc_contention", "heap_stays_intact"),
                                     program("fork_child", "only_the_caller_survives")}) {
        stats_of(arguments, {.environment = {"LD_PRELOAD=" + order,
                                             "MALLOC_CONF=background_thread:" + background}});
      }
    }
  }
}

}  // namespace weft::test
