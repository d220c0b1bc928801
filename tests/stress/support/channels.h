// Channels of a kind that is chosen at run time, and the options that the programs set on them.
#pragma once

#include "tests/programs/support/descriptors.h"

enum class Kind { pipe, unix_stream, tcp, unix_datagram, unix_packet };
inline constexpr Kind kStreamKinds[] = {Kind::pipe, Kind::unix_stream, Kind::tcp};

// TCP ends have Nagle's delay off.
Channel open_channel(Kind kind);
void close_channel(const Channel& channel);

int accept_from(const Endpoint& listener);
void set_option(int fd, int level, int option, int value);
void set_nonblocking(int fd, bool on);
// The peer of a TCP socket sees ECONNRESET, and no port is left in TIME_WAIT.
void close_with_reset(int fd);
