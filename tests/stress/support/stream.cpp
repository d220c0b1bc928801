#include "tests/stress/support/stream.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "tests/programs/support/program.h"
#include "tests/stress/support/random.h"

namespace {

constexpr size_t kPeriod = 65521;  // a prime, so that no buffer's size is a multiple

std::array<char, kPeriod + kLargestPiece> bytes = [] {
  std::array<char, kPeriod + kLargestPiece> all{};
  Random random(0);
  for (size_t i = 0; i < all.size(); ++i) all[i] = i < kPeriod ? random.next() : all[i - kPeriod];
  return all;
}();

}  // namespace

char* stream_at(size_t position) { return &bytes[position % kPeriod]; }

bool matches_stream(size_t position, const char* data, size_t size) {
  return memcmp(stream_at(position), data, size) == 0;
}

void write_stream(int fd, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = write(fd, stream_at(done), std::min<size_t>(size - done, kLargestPiece));
    CHECK(count > 0);
    done += count;
  }
}

size_t read_stream(int fd, size_t size) {
  char piece[16384];
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(fd, piece, std::min(size - done, sizeof piece));
    if (count <= 0) break;
    CHECK(matches_stream(done, piece, count));
    done += count;
  }
  return done;
}
