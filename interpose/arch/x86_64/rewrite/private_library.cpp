#include "interpose/arch/x86_64/rewrite/private_library.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "core/base/sys.h"

namespace weft::patch {
namespace {

using Segments = std::span<const Elf64_Phdr>;

constexpr int64_t kPackedRelocations = 36;      // DT_RELR
constexpr int64_t kPackedRelocationsSize = 35;  // DT_RELRSZ

// Linkers put the program headers right after the file's.
struct Headers {
  Elf64_Ehdr file;
  std::array<Elf64_Phdr, 24> segments;

  [[nodiscard]] bool are_valid() const {
    return std::equal(file.e_ident, file.e_ident + SELFMAG, ELFMAG) && file.e_type == ET_DYN &&
           file.e_machine == EM_X86_64 && file.e_phoff == sizeof file &&
           file.e_phnum <= segments.size();
  }
};

bool map_segment(long fd, uintptr_t bias, const Elf64_Phdr& segment) {
  const int protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  const Range stored{bias + segment.p_vaddr, bias + segment.p_vaddr + segment.p_filesz};
  if (sys::failed(sys::call(SYS_mmap, stored.pages().begin, stored.pages().size(), protection,
                            MAP_PRIVATE | MAP_FIXED, fd, segment.p_offset & -kPageSize))) {
    return false;
  }
  std::memset(reinterpret_cast<void*>(stored.end), 0, segment.p_memsz - segment.p_filesz);
  return true;
}

// Returns the bias, or 0.
uintptr_t map_segments(long fd, Segments segments) {
  size_t size = 0;
  for (const Elf64_Phdr& segment : segments)
    size = std::max(size, segment.p_vaddr + segment.p_memsz);
  void* room = sys::map(size);
  if (room == nullptr) return 0;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || map_segment(fd, sys::word(room), segment)) continue;
    sys::unmap(room, size);
    return 0;
  }
  return sys::word(room);
}

uintptr_t address_of(const Symbols& library, uintptr_t bias, size_t index) {
  const Elf64_Sym& symbol = library.table<Elf64_Sym>(DT_SYMTAB)[index];
  if (index == 0 || symbol.st_shndx != SHN_UNDEF) return bias + symbol.st_value;
  const std::string_view name = library.table<char>(DT_STRTAB) + symbol.st_name;
  return name == "memcpy"   ? sys::word(memcpy)
         : name == "memset" ? sys::word(memset)
         : name == "strlen" ? sys::word(strlen)
                            : 0;
}

// Every kind that such a library has is a symbol's address, or the bias, plus an addend.
void relocate(const Symbols& library, uintptr_t bias, int64_t table, int64_t size) {
  for (const Elf64_Rela& entry :
       std::span(library.table<Elf64_Rela>(table), library.value(size) / sizeof(Elf64_Rela))) {
    if (ELF64_R_TYPE(entry.r_info) == R_X86_64_NONE) continue;
    *reinterpret_cast<uintptr_t*>(bias + entry.r_offset) =
        address_of(library, bias, ELF64_R_SYM(entry.r_info)) + entry.r_addend;
  }
}

// An even entry names a word, and an odd one has a bit for each of the next 63.
void relocate_packed(const Symbols& library, uintptr_t bias) {
  uintptr_t* next = nullptr;
  for (const uint64_t entry : std::span(library.table<uint64_t>(kPackedRelocations),
                                        library.value(kPackedRelocationsSize) / sizeof(uint64_t))) {
    const bool is_bitmap = (entry & 1) != 0 && next != nullptr;
    if (!is_bitmap) next = reinterpret_cast<uintptr_t*>(bias + entry);
    for (int bit = 1; bit <= (is_bitmap ? 63 : 1); ++bit, ++next) {
      if (!is_bitmap || (entry >> bit & 1) != 0) *next += bias;
    }
  }
}

}  // namespace

Symbols load_privately(const char* path) {
  const long fd = sys::call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  Headers headers{};
  sys::call(SYS_read, fd, &headers, sizeof headers);
  const Segments segments(headers.segments.data(), headers.are_valid() ? headers.file.e_phnum : 0);
  const uintptr_t bias = map_segments(fd, segments);
  sys::call(SYS_close, fd);
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (bias == 0 || dynamic == segments.end()) return {};

  const Symbols library(bias, reinterpret_cast<const Elf64_Dyn*>(bias + dynamic->p_vaddr));
  relocate(library, bias, DT_RELA, DT_RELASZ);
  relocate(library, bias, DT_JMPREL, DT_PLTRELSZ);
  relocate_packed(library, bias);
  if (const auto fixed = std::ranges::find(segments, PT_GNU_RELRO, &Elf64_Phdr::p_type);
      fixed != segments.end()) {
    const uintptr_t begin = (bias + fixed->p_vaddr) & -kPageSize;
    sys::call(SYS_mprotect, begin, (bias + fixed->p_vaddr + fixed->p_memsz - begin) & -kPageSize,
              PROT_READ);
  }
  return library;
}

}  // namespace weft::patch
