#include "core/poll/signal_edges.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>

#include "core/threads/kick.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::signal_edges {
namespace {

constinit std::atomic<bool> is_open{false};

}  // namespace

void open() {
  const uint64_t set = 1UL << (SIGURG - 1);
  if (are_open() ||
      !own::adopt(Own::held_kick,
                  sys::call(SYS_signalfd4, -1, &set, sizeof set, SFD_CLOEXEC | SFD_NONBLOCK)) ||
      !own::adopt(Own::signal_edges, sys::call(SYS_epoll_create1, EPOLL_CLOEXEC))) {
    return;
  }
  const own::Pinned fds;
  const epoll_event event{EPOLLIN | EPOLLET, {}};
  is_open = sys::call(SYS_epoll_ctl, fds[Own::signal_edges], EPOLL_CTL_ADD, fds[Own::held_kick],
                      &event) == 0;
  sysmon::wake();
}

bool are_open() { return is_open.load(); }

void rearm() {
  send_kick(this_machine());
  epoll_event event{};
  sys::call(SYS_epoll_wait, own::Pinned()[Own::signal_edges], &event, 1, 0);
}

}  // namespace weft::signal_edges
