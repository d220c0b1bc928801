#include "scripts/command/process/attached.h"

namespace weft::command {

pid_t pid_in(const Arguments& arguments, const Usage& usage) {
  const Words& operands = arguments.operands();
  if (operands.size() != 1) throw Failure("one process id is needed; usage: " + usage.synopsis());
  if (const auto pid = whole_number(operands[0], 1, INT32_MAX)) return static_cast<pid_t>(*pid);
  throw Failure(quote(operands[0]) + " is not a process id");
}

}  // namespace weft::command
