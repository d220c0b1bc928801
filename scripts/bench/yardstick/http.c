// A keep-alive HTTP server on 127.0.0.1 that answers every request with the same reply.
// Usage: http threads|epoll. Prints its port. "threads" is the program under test: one blocking
// thread for each connection. "epoll" is the hand-written event loop that it is compared with.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n";

static int must(int result, const char* what) {
  if (result >= 0) return result;
  perror(what);
  exit(1);
}

// The load generator sends each request in one segment and waits for its reply.
static int answer(int fd) {
  char request[1024];
  if (read(fd, request, sizeof request) > 0 && send(fd, reply, strlen(reply), MSG_NOSIGNAL) > 0)
    return 1;
  close(fd);
  return 0;
}

static void* serve(void* fd) {
  while (answer((long)fd)) {
  }
  return nullptr;
}

static void thread_per_connection(int listener) {
  for (;;) {
    pthread_t id;
    long fd = must(accept(listener, nullptr, nullptr), "accept");
    must(-pthread_create(&id, nullptr, serve, (void*)fd), "pthread_create");
    pthread_detach(id);
  }
}

static void watch(int poller, int fd) {
  struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
  must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void event_loop(int listener) {
  int poller = must(epoll_create1(0), "epoll_create1");
  watch(poller, listener);
  for (;;) {
    struct epoll_event ready[512];
    int count = must(epoll_wait(poller, ready, 512, -1), "epoll_wait");
    for (int i = 0; i < count; i++)
      if (ready[i].data.fd == listener)
        watch(poller, must(accept(listener, nullptr, nullptr), "accept"));
      else
        answer(ready[i].data.fd);
  }
}

int main(int argc, char** argv) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
  must(bind(listener, (struct sockaddr*)&address, size), "bind");
  must(listen(listener, 65535), "listen");
  must(getsockname(listener, (struct sockaddr*)&address, &size), "getsockname");
  printf("%d\n", ntohs(address.sin_port));
  fflush(stdout);
  (argc > 1 && !strcmp(argv[1], "epoll") ? event_loop : thread_per_connection)(listener);
}
