#include "scripts/command/process/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>

namespace weft::command {

namespace {

std::string readable(const char* symbol) {
  if (symbol == nullptr) return "??";
  std::string name(symbol, std::strcspn(symbol, "@"));
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  return plain ? plain.get() : name;
}

// Innermost first. libdw's dwarf_getscopes gives up on code from link-time optimisation.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die* unit, Dwarf_Addr code) {
  std::vector<Dwarf_Die> calls;
  for (std::vector<Dwarf_Die> scopes{*unit}; !scopes.empty();) {
    Dwarf_Die child;
    int status = dwarf_child(&scopes.back(), &child);
    for (scopes.pop_back(); status == 0; status = dwarf_siblingof(&child, &child)) {
      const bool holds_it = dwarf_haspc(&child, code) > 0;
      const int tag = dwarf_tag(&child);
      if (holds_it || tag == DW_TAG_namespace) scopes.push_back(child);
      if (holds_it && tag == DW_TAG_inlined_subroutine) calls.insert(calls.begin(), child);
    }
  }
  return calls;
}

std::string place(const char* source, uint64_t line) {
  return source != nullptr ? fmt::format(" at {}:{}", source, line) : "";
}

std::string place_of_call(Dwarf_Die* unit, Dwarf_Die* call) {
  const auto number = [call](unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(call, name, &attribute), &value);
    return value;
  };
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  return place(dwarf_filesrc(files, number(DW_AT_call_file), nullptr, nullptr),
               number(DW_AT_call_line));
}

Words frames_in(Dwfl_Module* module, uint64_t code, bool with_inlined) {
  const std::string function = readable(dwfl_module_addrname(module, code));
  Dwarf_Addr bias = 0;
  Dwfl_Line* line = dwfl_module_getsrc(module, code);
  if (line == nullptr) {
    dwfl_module_getelf(module, &bias);
    return {fmt::format("{} ({}+{:#x})", function, file_name_of(module), code - bias)};
  }
  int number = 0;
  const char* source = dwfl_lineinfo(line, nullptr, &number, nullptr, nullptr, nullptr);
  std::string where = place(source, number);
  Words frames;
  Dwarf_Die* unit = dwfl_linecu(line);
  dwfl_module_getdwarf(module, &bias);
  for (Dwarf_Die& call : inlined_calls(unit, code - bias)) {
    if (with_inlined) frames.push_back(readable(dwarf_diename(&call)) + where + " (inlined)");
    where = place_of_call(unit, &call);
  }
  frames.push_back(fmt::format("{}{} ({})", function, where, file_name_of(module)));
  return frames;
}

}  // namespace

const Words& Symbols::frames_at(uint64_t code) {
  Words& frames = known_[code];
  if (!frames.empty()) return frames;
  Dwfl_Module* module = modules_.holding(code);
  frames = module != nullptr ? frames_in(module, code, !modules_.is_weft(module))
                             : Words{fmt::format("?? ({:#x})", code)};
  for (std::string& frame : frames) frame = printable(frame);
  return frames;
}

}  // namespace weft::command
