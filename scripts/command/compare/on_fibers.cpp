#include "scripts/command/compare/on_fibers.h"

#include "scripts/command/process/descriptor.h"

namespace weft::command {

bool is_on_fibers(pid_t pid) try {
  Tracee tracee(pid);
  read_descriptor(tracee, Modules(tracee));
  return true;
} catch (const Failure&) {
  return false;
}

}  // namespace weft::command
