// A library to load at run time, with thread storage, threads and a system call of its own.
#include "tests/programs/plugins/plugin.h"

#include <sys/syscall.h>

static __thread int dynamic_value = 7;
static __thread int static_value __attribute__((tls_model("initial-exec"))) = 7;

static int* dynamic_storage(void) { return &dynamic_value; }
static int* static_storage(void) { return &static_value; }

static void* take_odd_turns(void* turns) {
  take_turns(turns, 1);
  return nullptr;
}

static pthread_t start_taking_turns(struct Turns* turns) {
  pthread_t thread = 0;
  pthread_create(&thread, nullptr, take_odd_turns, turns);
  return thread;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it
static long read_byte(int fd, char* byte) {
  long result = SYS_read;
  __asm__ volatile("syscall" : "+a"(result) : "D"(fd), "S"(byte), "d"(1L) : "rcx", "r11", "memory");
  return result;
}

const struct Plugin plugin = {dynamic_storage, static_storage, start_taking_turns, read_byte};
