// Asking the kernel what kind of file a record stands for, and what its mode is.
#pragma once

#include "shims/io/open_file.h"

namespace weft::files {

// How long a mode that is not exact is trusted. It bounds how late a call learns that it should not
// have waited, and what checking costs a busy file.
inline constexpr Nanos kCacheLife = kMillisecond;

FileKind kind_of_socket(int domain, int type, int protocol);

// These need the file pinned.
void classify(OpenFile& file);
void refresh(OpenFile& file);
bool is_listening(OpenFile& file);

// Makes a call under a temporary O_NONBLOCK, which nobody can see. Unless the file's mode is exact,
// makes none and returns kRestartAlways.
long call_without_waiting(OpenFile& file, const SystemCall& call);

// The two ends of a pipe or socket pair. Either may be null.
void pair_up(OpenFile* one, OpenFile* other);

}  // namespace weft::files
