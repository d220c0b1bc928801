// A threaded program for the weft command to run. Its first argument says what it does:
//   kind                           prints "fibers" or "kernel"
//   score KERNEL ONE_CORE FIBERS   prints "score: " and the argument that fits how it is being run
//   serve SOCKET KERNEL ONE_CORE FIBERS    answers each client with that line
//   ask SOCKET                     prints a server's answer; fails if it is itself on fibers
//   deadlock, crash, give_up       go wrong in a function of that name
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef WITH_GO_SECTION
__attribute__((used, section(".go.buildinfo"))) static const char go_mark[] = "\xff Go buildinf:";
#endif

static void* in_thread(void* (*body)(void*)) {
  pthread_t thread;
  void* result;
  if (pthread_create(&thread, nullptr, body, nullptr) != 0) errx(2, "pthread_create");
  pthread_join(thread, &result);
  return result;
}

// glibc's id for the thread, which is part of its CPU clock's.
static void* own_tid(void*) {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return (void*)(long)(~clock >> 3);
}

// A fiber's id lies above every id that the kernel can give.
static bool on_fibers(void) { return (long)in_thread(own_tid) >= 1L << 22; }

static const char* fitting(char** scores) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  if (on_fibers()) return scores[2];
  return scores[CPU_COUNT(&cores) == 1];
}

static int unix_socket(const char* path, typeof(connect) bind_or_connect) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind_or_connect(fd, (struct sockaddr*)&address, sizeof address) != 0) err(2, "%s", path);
  return fd;
}

static void serve(const char* path, const char* score) {
  signal(SIGPIPE, SIG_IGN);
  unlink(path);
  const int listener = unix_socket(path, bind);
  listen(listener, 8);
  for (int client; (client = accept(listener, nullptr, nullptr)) >= 0; close(client)) {
    dprintf(client, "score: %s\n", score);
  }
  err(2, "accept");
}

static void ask(const char* path) {
  if (on_fibers()) errx(2, "the client is on fibers");
  char line[256];
  if (fgets(line, sizeof line, fdopen(unix_socket(path, connect), "r"))) fputs(line, stdout);
}

static void* deadlock(void*) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  for (;;) pthread_mutex_lock(&lock);
  return nullptr;
}

static void* crash(void*) { abort(); }

static void* give_up(void*) { exit(3); }

int main(int argc, char** argv) {
  setlinebuf(stdout);
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "score") == 0 && argc >= 5) {
    printf("score: %s\n", fitting(argv + 2));
  } else if (strcmp(mode, "serve") == 0 && argc == 6) {
    serve(argv[2], fitting(argv + 3));
  } else if (strcmp(mode, "ask") == 0 && argc == 3) {
    ask(argv[2]);
  } else {
    puts(on_fibers() ? "fibers" : "kernel");
    if (strcmp(mode, "deadlock") == 0) in_thread(deadlock);
    if (strcmp(mode, "crash") == 0) in_thread(crash);
    if (strcmp(mode, "give_up") == 0) in_thread(give_up);
  }
}
