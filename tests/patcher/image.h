// A private copy of a shared library, laid out as the loader would, for the planner to work on.
// None of its code runs. Addresses that go in and out are the file's own, as objdump prints them.
#pragma once

#include <string>
#include <vector>

#include "interpose/arch/x86_64/rewrite/plan.h"

namespace weft::test {

class Image {
 public:
  // Holds no code if the file is not an x86-64 ELF object.
  explicit Image(const std::string& path);
  ~Image();
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  // Offers the planner every pair of bytes that reads as `syscall`, instruction or not, and carries
  // out each plan. Repeats that until no site gets another patch.
  std::vector<patch::Plan> patch_everything();

 private:
  std::vector<uintptr_t> find_byte_pairs() const;
  std::optional<patch::Plan> patch_site(uintptr_t site);

  std::vector<Elf64_Phdr> headers_;
  char* memory_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft::test
