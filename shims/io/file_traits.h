// What kind of file a record stands for, and whether and how long a call on it may wait.
//
// O_NONBLOCK and the socket timeouts are cached. A file is private if this process made it and has
// not since forked, duplicated it or sent descriptors away; every change then passes through its
// one record, and the cache is exact. For other files it is trusted for kCacheLife.
#pragma once

#include "shims/io/file_table.h"

namespace weft::files {

// Bounds how late a call learns that it should not have waited, and what checking costs a busy
// file.
inline constexpr Nanos kCacheLife = kMillisecond;

// An era ends whenever the process may have given files away.
uint64_t current_era();
bool is_private(const OpenFile& file);
void make_shared(OpenFile& file);

Kind kind_of_socket(int domain, int type, int protocol);

// These need the file pinned.
void classify(OpenFile& file);
void refresh(OpenFile& file);
bool is_listening(OpenFile& file);

// Makes a call under a temporary O_NONBLOCK, which nobody can see. Unless the file is private,
// makes none and returns kRestartAlways.
long call_without_waiting(OpenFile& file, const SystemCall& call);

// The two ends of a pipe or socket pair. Either may be null.
void pair_up(OpenFile* one, OpenFile* other);
OpenFile* peer_of(const OpenFile& file);

void reset_traits();

}  // namespace weft::files
