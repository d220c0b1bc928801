#include "scripts/command/process/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>

#include "core/base/text.h"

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

std::string without_parameters(const std::string& function) {
  const size_t end = function.rfind(')');
  if (end == std::string::npos) return function;
  int depth = 0;
  for (size_t at = end; at > 0; --at) {
    depth += function[at] == ')' ? 1 : function[at] == '(' ? -1 : 0;
    if (depth == 0) return function.substr(0, at);
  }
  return function;
}

// The name by which the program has called this function of weft's. Empty for any other.
std::string export_name(const char* symbol) {
  std::string_view name = symbol != nullptr ? symbol : "";
  if (!take_prefix(name, "weft_export_")) return "";
  take_prefix(name, "old_");
  return printable(take_until(name, '.'));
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

Words frames_in(Dwfl_Module* module, uint64_t code, const char* symbol, bool with_inlined) {
  const std::string function = readable(symbol);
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
  const auto [entry, is_new] = frames_.try_emplace(code);
  Words& frames = entry->second;
  if (!is_new) return frames;
  Dwfl_Module* module = modules_.holding(code);
  if (module == nullptr) {
    frames = {fmt::format("?? ({:#x})", code)};
  } else if (!hides(module)) {
    frames = frames_in(module, code, symbol_at(module, code), !modules_.is_weft(module));
  } else if (const std::string name = export_name(symbol_at(module, code)); !name.empty()) {
    frames = {fmt::format("{} ({})", name, file_name_of(module))};
  }
  for (std::string& frame : frames) frame = printable(frame);
  return frames;
}

const std::string& Symbols::function_at(uint64_t code) {
  const auto [entry, is_new] = functions_.try_emplace(code);
  std::string& function = entry->second;
  if (!is_new) return function;
  Dwfl_Module* module = modules_.holding(code);
  if (module == nullptr) return function = kGeneratedCode;
  const char* symbol = symbol_at(module, code);
  if (hides(module)) return function = export_name(symbol);
  return function = printable(symbol != nullptr ? without_parameters(readable(symbol))
                                                : '[' + file_name_of(module) + ']');
}

}  // namespace weft::command
