#include "scripts/command/process/modules.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"

namespace weft::command {

namespace {

// A path is the process's own, which may be in a container. libdwfl reads the vDSO, and files that
// have been deleted or replaced, from the process's memory.
int find_elf(Dwfl_Module* module, void** root, const char* name, Dwarf_Addr base, char** file_name,
             Elf** elf) {
  const fs::path path = static_cast<const fs::path*>(*root)->string() + name;
  std::error_code unreadable;
  if (name[0] == '/' && fs::is_regular_file(path, unreadable)) {
    return open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }
  return dwfl_linux_proc_find_elf(module, root, name, base, file_name, elf);
}

// By build id alone: the standard search may also ask a debuginfod server.
const Dwfl_Callbacks kCallbacks{find_elf, dwfl_build_id_find_debuginfo, nullptr, nullptr};

struct About {
  fs::path path;
  void** user_data = nullptr;  // what find_elf() is given
  Dwarf_Addr start = 0;
};

About about(Dwfl_Module* module) {
  About result;
  result.path = dwfl_module_info(module, &result.user_data, &result.start, nullptr, nullptr,
                                 nullptr, nullptr, nullptr);
  return result;
}

// 0 if the module does not define it.
uint64_t symbol_in(Dwfl_Module* module, std::string_view name) {
  for (int index = dwfl_module_getsymtab(module) - 1; index > 0; --index) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* found =
        dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (found != nullptr && found == name && symbol.st_shndx != SHN_UNDEF) return address;
  }
  return 0;
}

std::vector<Dwfl_Module*> modules_of(Dwfl* session) {
  std::vector<Dwfl_Module*> modules;
  const auto add = [](Dwfl_Module* module, void**, const char*, Dwarf_Addr, void* list) {
    static_cast<std::vector<Dwfl_Module*>*>(list)->push_back(module);
    return int{DWARF_CB_OK};
  };
  dwfl_getmodules(session, add, &modules, 0);
  return modules;
}

}  // namespace

std::string file_name_of(Dwfl_Module* module) { return about(module).path.filename(); }

Modules::Modules(Tracee& tracee)
    : root_(tracee.proc_file(tracee.live_thread(), "root")),
      session_(dwfl_begin(&kCallbacks), dwfl_end) {
  if (!update(tracee))
    throw tracee.has_ended(tracee.live_thread()) ? tracee.ended() : tracee.refusal();
  dwfl_linux_proc_attach(session_.get(), tracee.live_thread(), true);  // true: it stops nothing
  find_weft(tracee);
}

Modules::Modules(CoreFile& core) : session_(dwfl_begin(&kCallbacks), dwfl_end) {
  const auto is_same_file = [](const auto& one, const auto& next) { return one.path == next.path; };
  for (const auto& parts : core.mappings() | std::views::chunk_by(is_same_file)) {
    dwfl_report_module(session_.get(), parts.front().path.c_str(), parts.front().start,
                       parts.back().end);
  }
  finish_report();
  find_weft(core);
}

bool Modules::update(const Tracee& tracee) {
  const std::string maps = read_file(tracee.proc_file(tracee.live_thread(), "maps"));
  if (maps.empty()) return false;
  dwfl_report_begin_add(session_.get());
  // Most lines are threads' stacks, which libdwfl is slow to parse.
  std::string of_files;
  for (std::string_view rest = maps; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (line.contains('/')) {
      of_files.append(line) += '\n';
    } else if (line.ends_with("[vdso]")) {
      const int64_t start = take_number(line, 16);
      take_prefix(line, "-");
      // By this name, libdwfl knows where to read it.
      dwfl_report_module(session_.get(), fmt::format("[vdso: {}]", tracee.live_thread()).c_str(),
                         start, take_number(line, 16));
    }
  }
  if (FILE* file = fmemopen(of_files.data(), of_files.size(), "r")) {
    dwfl_linux_proc_maps_report(session_.get(), file);
    fclose(file);
  }
  finish_report();
  return true;
}

void Modules::finish_report() {
  dwfl_report_end(session_.get(), nullptr, nullptr);
  for (Dwfl_Module* module : modules_of(session_.get())) *about(module).user_data = &root_;
}

void Modules::find_weft(Target& target) {
  std::vector<Dwfl_Module*> modules = modules_of(session_.get());
  // A large program's symbols take far longer to search than all that `weft status` does.
  std::ranges::partition(modules,
                         [](Dwfl_Module* module) { return file_name_of(module).contains("weft"); });
  for (Dwfl_Module* module : modules) {
    // A process maps other files too, and libdwfl would unpack one that is compressed.
    if (target.read_string(about(module).start, SELFMAG) != ELFMAG) continue;
    weft_debug_ = symbol_in(module, "weft_debug");
    if (weft_debug_ == 0) continue;
    weft_ = module;
    return;
  }
}

// libdwfl may take the gap after a module for a part of it.
Dwfl_Module* Modules::holding(uint64_t code) const {
  Dwfl_Module* module = dwfl_addrmodule(session_.get(), code);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  return start <= code && code < end ? module : nullptr;
}

uint64_t Modules::unwind_table_for(uint64_t code) const {
  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(holding(code), &bias);
  GElf_Phdr segment{};
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_GNU_EH_FRAME) return segment.p_vaddr + bias;
  }
  return 0;
}

}  // namespace weft::command
