// Finds the loaded ELF object that holds an address, without the loader's lock.
#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

#include "core/base/range.h"

namespace weft::patch {

// A segment of code that may be patched: readable, executable and not writable.
struct Segment {
  Range code;
  uintptr_t object_begin = 0;  // the lowest address of its object
  uintptr_t frame_header = 0;  // the object's .eh_frame_hdr, if it has one
};

// An ELF object in memory.
struct Object {
  uintptr_t bias = 0;
  std::span<const Elf64_Phdr> headers;

  std::optional<Segment> segment_at(uintptr_t address) const;
};

// Runs as ordinary program code, before anything is looked up. The process must have one thread.
// dl_iterate_phdr will not do, as a forked child may have inherited its lock.
void note_objects();

// No headers for the vdso, nor for most libraries before glibc 2.35.
Object object_of(const link_map& map);

// Whether `address` is in the code of libc.so.6. Runs anywhere.
bool in_libc(uintptr_t address);

// 0 if there is no such function, or no vdso. The process must have one thread.
uintptr_t find_in_vdso(std::string_view name);

// Only if there is a vdso.
Range vdso_code();

// Nothing for generated code and for the vdso. Before glibc 2.35, only libc and the program itself
// are found. The object must stay loaded, as it does while the caller is stopped inside it.
std::optional<Segment> find_segment(uintptr_t address);

}  // namespace weft::patch
