// The kernel's eventfds, timerfds and edge-triggered epoll sets. Each function is the system call
// of that name, for the current thread.
#pragma once

#include <poll.h>
#include <sys/epoll.h>

#include <span>

#include "core/base/clock.h"

namespace weft::simulation::files {

// Of any kind.
int open();

long read(int fd);
void write(int fd);
// Costs nothing. kNever disarms it.
void expire_at(int fd, Nanos time);

void epoll_add(int set, int fd, epoll_data_t data);
void epoll_remove(int fd);
long epoll_wait(int set, std::span<epoll_event> events, bool blocks);
long poll(std::span<pollfd> entries, Nanos deadline);

}  // namespace weft::simulation::files
