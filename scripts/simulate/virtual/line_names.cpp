#include "scripts/simulate/virtual/line_names.h"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/core/demangle.hpp>
#include <regex>

#include "core/threads/machines.h"
#include "shims/wait/wait_table.h"

extern "C" char end;  // of the program's variables

namespace weft::simulation {
namespace {

constexpr Dwfl_Callbacks kCallbacks{.find_elf = dwfl_linux_proc_find_elf,
                                    .find_debuginfo = dwfl_build_id_find_debuginfo,
                                    .section_address = nullptr,
                                    .debuginfo_path = nullptr};

}  // namespace

LineNames::LineNames() : symbols_(dwfl_begin(&kCallbacks), dwfl_end) {
  dwfl_linux_proc_report(symbols_.get(), getpid());
  dwfl_report_end(symbols_.get(), nullptr, nullptr);
  const auto add = [this](const char* kind, const auto& record) {
    records_[sys::word(&record)] = {kind, sizeof record};
  };
  for (const Processor& processor : processors) add("Processor", processor);
  for (const Machine& machine : machines) add("Machine", machine);
  fibers.for_each([&](const Fiber& fiber) { add("Fiber", fiber); });
}

std::string LineNames::variable_in(uintptr_t line) const {
  Dwfl_Module* module = line < sys::word(&end) + 0UL
                            ? dwfl_addrmodule(symbols_.get(), sys::word(&kCallbacks))
                            : nullptr;
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = module != nullptr ? dwfl_module_addrinfo(module, line, &offset, &symbol,
                                                              nullptr, nullptr, nullptr)
                                       : nullptr;
  if (name == nullptr) return "stacks, files and ended fibers";
  static const std::regex kNoise(R"(weft::|\(anonymous namespace\)::)");
  return fmt::format("{} + {}", std::regex_replace(boost::core::demangle(name), kNoise, ""),
                     offset);
}

std::string LineNames::of(uintptr_t line) const {
  if (line - sys::word(wait_table::buckets) < sizeof(wait_table::Buckets)) return "wait table";
  const auto record = records_.lower_bound(line);
  if (record == records_.end() || line - record->first >= record->second.size) {
    return variable_in(line);
  }
  return fmt::format("{} + {}", record->second.kind, line - record->first);
}

}  // namespace weft::simulation
