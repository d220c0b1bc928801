#include "tests/patcher/image.h"

#include <fstream>
#include <stdexcept>
#include <string_view>

#include "interpose/arch/x86_64/rewrite/write.h"

#include <algorithm>
#include "core/base/sys.h"

namespace weft::test {

Image::Image(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read_at = [&](size_t offset, void* into, size_t size) {
    return static_cast<bool>(file.seekg(offset).read(static_cast<char*>(into), size));
  };
  Elf64_Ehdr header;
  if (!read_at(0, &header, sizeof header) ||
      !std::equal(header.e_ident, header.e_ident + SELFMAG, ELFMAG) ||
      header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    return;
  }
  headers_.resize(header.e_phnum);
  bool whole = read_at(header.e_phoff, headers_.data(), headers_.size() * sizeof(Elf64_Phdr));
  for (const Elf64_Phdr& part : headers_) size_ = std::max(size_, part.p_vaddr + part.p_filesz);
  memory_ = static_cast<char*>(sys::map(size_));
  for (const Elf64_Phdr& part : headers_) {
    if (part.p_type != PT_LOAD) continue;
    whole = whole && memory_ && read_at(part.p_offset, memory_ + part.p_vaddr, part.p_filesz);
  }
  if (!whole) headers_.clear();
}

Image::~Image() {
  if (memory_) sys::unmap(memory_, size_);
}

std::vector<patch::Plan> Image::patch_everything() {
  std::vector<patch::Plan> plans;
  std::vector<uintptr_t> sites = find_byte_pairs();
  while (!sites.empty()) {
    std::vector<uintptr_t> patched;
    for (const uintptr_t site : sites) {
      const std::optional<patch::Plan> plan = patch_site(site);
      if (!plan) continue;
      plans.push_back(*plan);
      patched.push_back(site);
    }
    sites = std::move(patched);
  }
  return plans;
}

std::vector<uintptr_t> Image::find_byte_pairs() const {
  std::vector<uintptr_t> pairs;
  for (const Elf64_Phdr& part : headers_) {
    if (part.p_type != PT_LOAD || !(part.p_flags & PF_X)) continue;
    const std::string_view bytes(memory_, part.p_vaddr + part.p_filesz);
    for (size_t at = part.p_vaddr; (at = bytes.find("\x0f\x05", at)) != std::string::npos; ++at) {
      pairs.push_back(at);
    }
  }
  return pairs;
}

std::optional<patch::Plan> Image::patch_site(uintptr_t site) {
  const auto bias = reinterpret_cast<uintptr_t>(memory_);
  const auto segment = patch::Object{bias, headers_}.segment_at(bias + site);
  const auto plan = segment ? patch::plan_site(*segment, bias + site) : std::nullopt;
  if (!plan) return std::nullopt;

  const uintptr_t stub = bias - kPageSize;
  const bool hops = !plan->hop.empty();
  const auto write = [](const patch::Code& code) {
    std::ranges::copy(code.bytes(), reinterpret_cast<uint8_t*>(code.range().begin));
  };
  if (hops) write(patch::Code::jump_over(plan->hop, stub));
  const auto jump = patch::Code::jump_over(plan->overwritten, hops ? plan->hop.begin : stub);
  if (!jump.reaches()) throw std::logic_error("a plan's hop is out of reach");
  write(jump);

  const auto in_file = [&](Range range) {
    return range.empty() ? range : Range{range.begin - bias, range.end - bias};
  };
  return patch::Plan{site, in_file(plan->overwritten), in_file(plan->hop), plan->spin,
                     plan->beyond_sse};
}

}  // namespace weft::test
