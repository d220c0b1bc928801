#include "tests/programs/support/program.h"

#include <stdarg.h>

enum { MOST_CASES = 64, SKIPPED = 77 };

static struct Case {
  const char* name;
  void (*body)(void);
  enum CaseKind kind;
  const char* const* notes;  // the last is empty
} cases[MOST_CASES];
static int case_count;

void add_case(const char* name, void (*body)(void), enum CaseKind kind, const char* const* notes) {
  CHECK(case_count < MOST_CASES);
  cases[case_count++] = (struct Case){name, body, kind, notes};
}

void fail_at(const char* file, int line, const char* format, ...) {
  const int error = errno;
  char what[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  char report[768];
  const int size = snprintf(report, sizeof report, "%s:%d: %s (errno %s)\n", file, line, what,
                            strerrorname_np(error));
  syscall(SYS_write, STDERR_FILENO, report, size);  // write() is a cancellation point
  _exit(1);
}

void skip(const char* reason) {
  dprintf(STDOUT_FILENO, "%s", reason);
  _exit(SKIPPED);
}

void check_equal_at(const char* file, int line, const char* what, long actual, long expected) {
  if (actual != expected) fail_at(file, line, "%s is %ld, not %ld", what, actual, expected);
}

void check_fails_at(const char* file, int line, const char* what, long result, int error) {
  if (result == -1 && errno == error) return;
  fail_at(file, line, "%s gave %ld, but should fail with %s", what, result, strerrorname_np(error));
}

pthread_t start(void* (*run)(void*), long argument) {
  pthread_t thread;
  CHECK_EQUAL(pthread_create(&thread, nullptr, run, (void*)argument), 0);
  return thread;
}

void* join(pthread_t thread) {
  void* result = nullptr;
  CHECK_EQUAL(pthread_join(thread, &result), 0);
  return result;
}

void run_threads(long count, void* (*run)(void*)) {
  pthread_t threads[count];
  for (long i = 0; i < count; i++) threads[i] = start(run, i);
  for (long i = 0; i < count; i++) join(threads[i]);
}

double now_ms(clockid_t clock) {
  const struct timespec now = after_ms(clock, 0);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

struct timespec after_ms(clockid_t clock, long ms) {
  struct timespec now;
  CHECK_EQUAL(clock_gettime(clock, &now), 0);
  const long nanoseconds = now.tv_nsec + ms * 1000000;
  return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

void settle(void) { usleep(10000); }

const char* text_of(const char* path_format, ...) {
  static __thread char text[4096];
  va_list arguments;
  va_start(arguments, path_format);
  vsnprintf(text, sizeof text, path_format, arguments);
  va_end(arguments);
  FILE* file = fopen(text, "re");
  if (!file) return "";
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  return text;
}

long number_after(const char* text, const char* label, int base) {
  const char* found = strstr(text, label);
  if (!found) fail_at(__FILE__, __LINE__, "no %s in: %s", label, text);
  return (long)strtoul(found + strlen(label), nullptr, base);
}

bool is_asleep(pid_t tid) {
  return strstr(text_of("/proc/self/task/%d/status", tid), "State:\tS") != nullptr;
}

static sigset_t first_mask;

static void* run_with_first_mask(void* index) {
  pthread_sigmask(SIG_SETMASK, &first_mask, nullptr);
  cases[(long)index].body();
  return nullptr;
}

static void run_case(int index) {
  if (cases[index].kind == ON_SECOND_THREAD) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &first_mask);
    join(start(run_with_first_mask, index));
  } else {
    cases[index].body();
  }
  if (cases[index].kind != AS_ROLE) puts("ok");
}

// One line, with a tab before each note.
static void list_case(int index) {
  fputs(cases[index].name, stdout);
  for (const char* const* note = cases[index].notes; **note != '\0'; note++) printf("\t%s", *note);
  putchar('\n');
}

int main(int argc, char** argv) {
  CHECK(case_count > 0);
  for (int i = 0; i < case_count; i++) {
    if (argc == 1 && cases[i].kind != AS_ROLE) list_case(i);
    if (argc == 1 || strcmp(argv[1], cases[i].name) != 0) continue;
    run_case(i);
    return 0;
  }
  CHECK_THAT(argc == 1, "no such case");
}

long kernel_threads(void) {
  return number_after(text_of("/proc/self/root/proc/self/status"), "Threads:", 10);
}
