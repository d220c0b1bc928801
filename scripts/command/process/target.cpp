#include "scripts/command/process/target.h"

namespace weft::command {

const std::string& Target::page_at(uint64_t address) {
  constexpr size_t kMostPages = 4096;  // a stack's pages are wanted only while it is unwound
  if (const auto known = pages_.find(address); known != pages_.end()) return known->second;
  if (pages_.size() == kMostPages) forget_pages();
  std::string page(kPageSize, '\0');
  if (read_now(address, page.data(), page.size()) == 0) page.clear();
  return pages_[address] = std::move(page);
}

bool Target::read(uint64_t address, void* into, size_t size) {
  for (size_t done = 0; done < size;) {
    const size_t offset = (address + done) % kPageSize;
    const std::string& page = page_at(address + done - offset);
    if (page.empty()) return false;
    done += page.copy(static_cast<char*>(into) + done, size - done, offset);
  }
  return true;
}

std::string Target::read_string(uint64_t address, size_t longest) {
  std::string text;
  while (text.size() < longest) {
    const char next = read<char>(address + text.size());
    if (next == '\0') break;
    text += next;
  }
  return text;
}

Failure Target::failure(std::string_view what) const {
  return Failure(fmt::format("process {} {}", pid(), what));
}

}  // namespace weft::command
