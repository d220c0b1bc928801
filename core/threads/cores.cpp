#include "core/threads/cores.h"

#include <algorithm>

#include "core/model/processor.h"

namespace weft::cores {

bool is_shared(const Machine& machine) {
  if (!machine.sequences_are_registered) return false;
  return std::ranges::any_of(processors, [&](const Processor& processor) {
    const Machine* holder = processor.machine.load(relaxed);
    return holder != nullptr && holder != &machine &&
           holder->sequences.core() == machine.sequences.core();
  });
}

Machine* find_on_free_core(const List<Machine>& sleepers) {
  constexpr int kMostLooks = 16;
  Machine* sleeper = sleepers.front();
  for (int looks = 0; sleeper != nullptr && looks < kMostLooks; ++looks) {
    if (!is_shared(*sleeper)) return sleeper;
    sleeper = sleepers.after(*sleeper);
  }
  return nullptr;
}

}  // namespace weft::cores
