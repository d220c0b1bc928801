#include "scripts/command/process/symbol_table.h"

#include <algorithm>
#include <utility>

namespace weft::command {

SymbolTable::SymbolTable(Dwfl_Module* module) : module_(module) {
  const int count = dwfl_module_getsymtab(module);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    const char* name =
        dwfl_module_getsym_info(module, index, &symbol, &start, nullptr, nullptr, nullptr);
    const int type = GELF_ST_TYPE(symbol.st_info);
    const bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    if (name == nullptr || symbol.st_shndx == SHN_UNDEF || !is_code) continue;
    const int binding = GELF_ST_BIND(symbol.st_info);
    const int rank = binding == STB_GLOBAL ? 0 : binding == STB_WEAK ? 1 : 2;
    if (symbol.st_size == 0) {
      labels_.push_back(start);
    } else {
      functions_.push_back({start, start + symbol.st_size, rank, name});
    }
  }
  std::ranges::sort(labels_);
  std::ranges::stable_sort(functions_, {},
                           [](const Symbol& each) { return std::pair(each.start, each.rank); });
  functions_.erase(std::ranges::unique(functions_, {}, &Symbol::start).begin(), functions_.end());
}

const char* SymbolTable::name_at(uint64_t code) const {
  uint64_t gap = 0;
  const auto next = std::ranges::upper_bound(functions_, code, {}, &Symbol::start);
  if (next != functions_.begin()) {
    if (code < next[-1].end) return next[-1].name;
    gap = next[-1].end;
  }
  // How far a label reaches depends on the sections, which libdwfl knows.
  const auto label = std::ranges::lower_bound(labels_, gap);
  return label != labels_.end() && *label <= code ? dwfl_module_addrname(module_, code) : nullptr;
}

}  // namespace weft::command
