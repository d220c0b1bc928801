// Turns the `stat` and `status` files of a kernel thread into those of a fiber.
#pragma once

#include "core/base/text.h"
#include "core/model/fiber.h"

namespace weft::proc {

struct Subject {
  Fiber& fiber;
  bool is_whole_process;  // so its times are those of all threads
  bool has_ended;         // the main thread has, so all but the count of threads is the kernel's
};

void rewrite_stat(Subject subject, std::string_view original, TextWriter& out);
void rewrite_status(Subject subject, std::string_view original, TextWriter& out);

// Takes weft's own writes out of a home's `io`.
void rewrite_io(Subject subject, std::string_view original, TextWriter& out);

}  // namespace weft::proc
