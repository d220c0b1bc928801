#include "interpose/objects/symbols.h"

#include <array>

#include "core/base/lasting.h"

// Only glibc has it, and the library must load under another libc.
#pragma weak _r_debug

namespace weft {
namespace {

WEFT_LASTING std::array<Symbols, 2> glibc{};  // libc, and the loader

struct GnuHashTable {
  uint32_t buckets;
  uint32_t first_symbol;
  uint32_t filter_words;
  uint32_t filter_shift;

  // The first symbol of the name's chain, or 0.
  [[nodiscard]] uint32_t first_for(std::string_view name) const {
    uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    return heads()[hash % buckets];
  }
  [[nodiscard]] bool ends_chain(uint32_t symbol) const {
    return (heads()[buckets + symbol - first_symbol] & 1) != 0;
  }
  [[nodiscard]] const uint32_t* heads() const {
    return reinterpret_cast<const uint32_t*>(this + 1) + 2UL * filter_words;
  }
};

void find_glibc() {
  for (const link_map* object = first_object(); object != nullptr; object = object->l_next) {
    const Symbols symbols(*object);
    const char* names = symbols.table<char>(DT_STRTAB);
    if (names == nullptr) continue;
    const std::string_view name = names + symbols.value(DT_SONAME);
    if (name == "libc.so.6") glibc[0] = symbols;
    if (name.starts_with("ld-linux-")) glibc[1] = symbols;
  }
}

}  // namespace

uintptr_t Symbols::value(int64_t tag) const {
  for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

Range Symbols::find(std::string_view name) const {
  constexpr Elf64_Half kNotDefault = 0x8000;
  const auto* hashes = table<GnuHashTable>(DT_GNU_HASH);
  const auto* versions = table<Elf64_Half>(DT_VERSYM);
  const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
  const char* names = table<char>(DT_STRTAB);
  for (uint32_t index = hashes != nullptr ? hashes->first_for(name) : 0; index != 0;
       index = hashes->ends_chain(index) ? 0 : index + 1) {
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx == SHN_UNDEF || name != names + symbol.st_name) continue;
    if (versions != nullptr && (versions[index] & kNotDefault) != 0) continue;
    return {bias_ + symbol.st_value, bias_ + symbol.st_value + symbol.st_size};
  }
  return {};
}

bool Symbols::has_name_ending_in(std::string_view ending) const {
  const std::string_view names(table<char>(DT_STRTAB), value(DT_STRSZ));
  for (size_t at = 0; (at = names.find(ending, at)) != std::string_view::npos; ++at) {
    if (names[at + ending.size()] == '\0') return true;
  }
  return false;
}

const link_map* first_object() { return _r_debug.r_map; }

Range find_in_glibc(std::string_view name) {
  if (glibc[0].value(DT_STRTAB) == 0) find_glibc();
  const Range in_libc = glibc[0].find(name);
  return in_libc.begin != 0 ? in_libc : glibc[1].find(name);
}

}  // namespace weft
