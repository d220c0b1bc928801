#include "interpose/objects/objects.h"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>

#include "core/base/lasting.h"
#include "core/base/sys.h"
#include "interpose/objects/symbols.h"

namespace weft::patch {
namespace {

// glibc's struct dl_find_object, which the headers of 2.34 lack.
struct FoundObject {
  uint64_t flags;
  uintptr_t begin;
  uintptr_t end;
  const link_map* map;
  uint64_t unused[8];
};

// Written once, by note_objects().
using FindObject = int (*)(uintptr_t address, FoundObject* found);
WEFT_LASTING Object program;
WEFT_LASTING Object libc;
WEFT_LASTING Range libc_code;
WEFT_LASTING uintptr_t vdso = 0;
WEFT_LASTING FindObject dl_find_object = nullptr;

Range range_of(const Object& object, const Elf64_Phdr& header) {
  return {object.bias + header.p_vaddr, object.bias + header.p_vaddr + header.p_filesz};
}

// Linkers put the program headers in a library's first page.
Object library_from(uintptr_t begin, uintptr_t bias) {
  if (begin % kPageSize != 0) return {};
  const auto& file = *reinterpret_cast<const Elf64_Ehdr*>(begin);
  if (!std::equal(file.e_ident, file.e_ident + SELFMAG, ELFMAG) ||
      file.e_phoff + file.e_phnum * sizeof(Elf64_Phdr) > kPageSize) {
    return {};
  }
  return {bias, {reinterpret_cast<const Elf64_Phdr*>(begin + file.e_phoff), file.e_phnum}};
}

Object library_at(uintptr_t address) {
  FoundObject found;
  if (!dl_find_object || dl_find_object(address, &found) != 0 || found.begin == vdso) return {};
  return library_from(found.begin, found.map->l_addr);
}

// It is linked at address 0, and its code lies between its start and its dynamic section.
void note_libc() {
  const uintptr_t function = find_in_glibc("gnu_get_libc_version").begin;
  for (const link_map* map = first_object()->l_next; map != nullptr; map = map->l_next) {
    if (map->l_addr != 0 &&
        Range{map->l_addr, reinterpret_cast<uintptr_t>(map->l_ld)}.contains(function))
      libc = library_from(map->l_addr, map->l_addr);
  }
  for (const Elf64_Phdr& header : libc.headers) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X)) libc_code = range_of(libc, header);
  }
}

}  // namespace

std::optional<Segment> Object::segment_at(uintptr_t address) const {
  Segment segment{.code = {}, .object_begin = UINTPTR_MAX};
  for (const Elf64_Phdr& header : headers) {
    const Range range = range_of(*this, header);
    if (header.p_type == PT_GNU_EH_FRAME) segment.frame_header = range.begin;
    if (header.p_type != PT_LOAD) continue;
    segment.object_begin = std::min(segment.object_begin, range.pages().begin);
    if (range.contains(address) && header.p_flags == (PF_R | PF_X)) segment.code = range;
  }
  if (segment.code.empty()) return std::nullopt;
  return segment;
}

void note_objects() {
  if (!program.headers.empty()) return;
  const auto auxiliary = WEFT_GLIBCS(getauxval);
  program = {first_object()->l_addr,
             {reinterpret_cast<const Elf64_Phdr*>(auxiliary(AT_PHDR)), auxiliary(AT_PHNUM)}};
  vdso = auxiliary(AT_SYSINFO_EHDR);
  note_libc();
  dl_find_object = reinterpret_cast<FindObject>(find_in_glibc("_dl_find_object").begin);
}

Object object_of(const link_map& map) {
  return &map == first_object() ? program : library_at(sys::word(map.l_ld));
}

uintptr_t find_in_vdso(std::string_view name) {
  for (const link_map* object = first_object(); object != nullptr; object = object->l_next) {
    if (vdso != 0 && object->l_addr == vdso) return Symbols(*object).find(name).begin;
  }
  return 0;
}

// Its one loaded segment comes first.
Range vdso_code() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(vdso);
  return {vdso, vdso + reinterpret_cast<const Elf64_Phdr*>(vdso + header->e_phoff)->p_memsz};
}

std::optional<Segment> find_segment(uintptr_t address) {
  if (const auto segment = libc.segment_at(address)) return segment;
  if (const auto segment = program.segment_at(address)) return segment;
  return library_at(address).segment_at(address);
}

bool in_libc(uintptr_t address) { return libc_code.contains(address); }

}  // namespace weft::patch
