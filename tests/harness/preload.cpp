#include "tests/harness/preload.h"

#include "tests/harness/files.h"

namespace weft::test {

std::string library_path() { return built("libweft.so"); }

PreloadedOutcome run_preloaded(const Words& arguments, const Preload& preload) {
  const ScratchFolder folder;
  Words environment{"LD_PRELOAD=" + library_path(), "WEFT_STATS=" + folder / "%p"};
  if (preload.strict) environment.emplace_back("WEFT_STRICT=1");
  if (preload.procs != 0) environment.push_back("WEFT_PROCS=" + std::to_string(preload.procs));
  environment.insert(environment.end(), preload.environment.begin(), preload.environment.end());
  const Outcome outcome = run(
      {.arguments = arguments, .environment = environment, .limit_seconds = preload.limit_seconds});
  return {outcome, Stats::read(folder / std::to_string(outcome.pid))};
}

}  // namespace weft::test
