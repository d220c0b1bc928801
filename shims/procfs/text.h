// Turns the `stat` and `status` files of a kernel thread into those of a fiber.
#pragma once

#include "core/base/text.h"
#include "core/model/fiber.h"

namespace weft::proc {

void rewrite_stat(Fiber& fiber, std::string_view original, TextWriter& out);
void rewrite_status(Fiber& fiber, std::string_view original, TextWriter& out);

}  // namespace weft::proc
