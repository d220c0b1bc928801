#include "scripts/command/process/unwinder.h"

#include <dwarf.h>

#include "core/arch/x86_64/frame.h"

// libunwind exports this for remote unwinders, but its headers do not declare it. The alternative,
// libunwind-ptrace, opens files by path, and so fails in containers and after an upgrade.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace weft::command {

namespace {

constexpr size_t kCopiedBytes = 16 << 10;
constexpr size_t kCachedAddresses = 1 << 14;  // libunwind's own 128 are too few for a server

// A function's last instructions have its saved registers below the stack pointer.
uint64_t start_of_copy(const Registers& registers) { return registers[UNW_X86_64_RSP] - kRedZone; }

// What libunwind passes to the accessors.
struct Walk {
  Target& target;
  const Modules& modules;
  const Registers& registers;
  const std::string* copy;
};

// .eh_frame_hdr as linkers write it. A sorted table of pairs of 32-bit offsets follows.
struct TableHeader {
  std::array<uint8_t, 4> format;
  int32_t frames;
  uint32_t entries;
};
constexpr std::array<uint8_t, 4> kTableFormat{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                              DW_EH_PE_datarel | DW_EH_PE_sdata4};

int find_procedure(unw_addr_space_t space, unw_word_t code, unw_proc_info_t* procedure,
                   int need_unwind_info, void* argument) {
  const Walk& walk = *static_cast<Walk*>(argument);
  const uint64_t address = walk.modules.unwind_table_for(code);
  const auto header = walk.target.read<TableHeader>(address);
  if (header.format != kTableFormat) return -UNW_ENOINFO;
  unw_dyn_info_t table{};
  table.end_ip = UINT64_MAX;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = address;
  table.u.rti.table_data = address + sizeof header;
  table.u.rti.table_len = header.entries;  // in words
  return UNW_OBJ(dwarf_search_unwind_table)(space, code, &table, procedure, need_unwind_info,
                                            argument);
}

int read_memory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write,
                void* argument) {
  if (write != 0) return -UNW_EINVAL;
  const Walk& walk = *static_cast<Walk*>(argument);
  const uint64_t offset = address - start_of_copy(walk.registers);
  if (walk.copy != nullptr && offset < walk.copy->size() &&
      walk.copy->copy(reinterpret_cast<char*>(value), sizeof *value, offset) == sizeof *value) {
    return 0;
  }
  const bool is_lasting = walk.copy == nullptr || walk.modules.holding(address) != nullptr;
  const bool is_mapped = is_lasting
                             ? walk.target.read(address, value, sizeof *value)
                             : walk.target.read_now(address, value, sizeof *value) == sizeof *value;
  return is_mapped ? 0 : -UNW_EINVAL;
}

int read_register(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int write, void* walk) {
  if (write != 0 || number < 0 || number > UNW_X86_64_RIP) return -UNW_EBADREG;
  *value = static_cast<Walk*>(walk)->registers[number];
  return 0;
}

unw_addr_space_t make_space() {
  unw_accessors_t accessors{};
  accessors.find_proc_info = find_procedure;
  accessors.put_unwind_info = [](auto...) {};
  accessors.get_dyn_info_list_addr = [](auto...) { return -UNW_ENOINFO; };
  accessors.access_mem = read_memory;
  accessors.access_reg = read_register;
  accessors.access_fpreg = [](auto...) { return -UNW_EBADREG; };
  unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
  if (space == nullptr) throw std::bad_alloc();
  unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
  unw_set_cache_size(space, kCachedAddresses, 0);
  return space;
}

}  // namespace

StackTop::StackTop(const Target& target, const Registers& at)
    : registers(at), bytes(kCopiedBytes, '\0') {
  bytes.resize(target.read_now(start_of_copy(at), bytes.data(), bytes.size()));
}

Unwinder::Unwinder(Target& target, const Modules& modules)
    : target_(target), modules_(modules), space_(make_space(), unw_destroy_addr_space) {}

Stack Unwinder::walk(const Registers& registers, const std::string* copy) const {
  Stack stack{registers[UNW_X86_64_RIP]};
  Walk walk{target_, modules_, registers, copy};
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, space_.get(), &walk) != 0) return stack;
  while (stack.size() < kDeepestStack && unw_step(&cursor) > 0) {
    unw_word_t code = 0;
    if (unw_get_reg(&cursor, UNW_REG_IP, &code) != 0 || code == 0) break;
    // After a step out of a signal frame, neither that frame nor this one has made a call.
    const bool interrupted = unw_is_signal_frame(&cursor) > 0;
    if (interrupted && stack.size() > 1) ++stack.back();
    stack.push_back(interrupted ? code : code - 1);
  }
  return stack;
}

}  // namespace weft::command
