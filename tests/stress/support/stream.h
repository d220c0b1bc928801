// One endless sequence of bytes, in which a lost, repeated or misplaced piece shows.
#pragma once

#include <cstddef>

inline constexpr int kLargestPiece = 1 << 19;

// Holds kLargestPiece bytes from that position on. Not to be written.
char* stream_at(size_t position);
bool matches_stream(size_t position, const char* data, size_t size);

// Writes the first `size` bytes, carrying on after short writes.
void write_stream(int fd, size_t size);
// Reads and checks up to `size` bytes, and says how many there were before the end or an error.
// Allocates nothing.
size_t read_stream(int fd, size_t size);
