// The one decision on how a call waits for a descriptor: parked, or in the kernel.
#pragma once

#include "shims/io/open_file.h"

namespace weft::files {

struct Route {
  // Unknown if weft may not look at the file.
  FileKind kind = FileKind::unknown;
  // The netpoller can tell when the file is ready. Otherwise only the kernel can wait for it.
  bool parks_until_ready = false;
  // Also, attempts that do not wait add up to exactly what one blocking transfer would do.
  bool transfers_by_attempts = false;
};

// For a file that is pinned, or null. Classifies it on first use.
Route route_for(OpenFile* file);

// True for a fiber with a kernel thread of its own, whose call is quickest if it simply blocks.
bool prefers_kernel();
// The file is known to have no timeout for input, which a kick would start over.
bool has_no_timeout(const OpenFile& file);

// False if weft must add no system call of its own to this fiber's, and not wait in its place.
bool may_intervene();

// Whether a call that has already taken its route may go on with it.
bool may_watch(const OpenFile& file);

// For stop_watching_epolls().
void rule_out_epolls();

}  // namespace weft::files
