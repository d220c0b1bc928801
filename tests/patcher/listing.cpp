// The lines that matter have these forms:
//   0000000000087980 <name@@VERSION>:
//      8798a:<tab>0f 84 20 01 00 00 <tab>je     87ab0 <name+0x130>
//     109016:<tab>48 8b 0d c3 8d 0c 00 <tab>mov    0xc8dc3(%rip),%rcx        # 1d1de0 <name>
//   00000018 0000000000000014 0000001c FDE cie=00000000 pc=0000000000026000..0000000000026360
#include "tests/patcher/listing.h"

#include <cstdio>
#include <deque>
#include <stdexcept>
#include <string_view>

#include "scripts/command/quoting.h"

namespace weft::test {
namespace {

constexpr uintptr_t kNear = 512;

uintptr_t hex_at(std::string_view text) { return std::strtoul(text.data(), nullptr, 16); }

std::string_view without_prefixes(std::string_view text) {
  for (const std::string_view prefix : {"data16 ", "cs ", "ds ", "bnd ", "notrack ", "repz "}) {
    while (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  return text;
}

// Returns the target of a direct branch or call, or 0.
uintptr_t note_references(Listing& listing, std::string_view text) {
  if (const size_t comment = text.find("# "); comment != std::string::npos) {
    (text.starts_with("lea") ? listing.targets : listing.data)
        .insert(hex_at(text.substr(comment + 2)));
  } else if (const size_t name = text.find(" <"); name != std::string::npos) {
    return *listing.targets.insert(hex_at(text.substr(text.rfind(' ', name - 1)))).first;
  }
  return 0;
}

}  // namespace

Listing::Listing(const std::string& path) {
  const std::string script =
      "objdump -d -z --dwarf=frames,no-follow-links --insn-width=15 " + command::shell_word(path);
  FILE* objdump = popen(script.c_str(), "r");
  if (!objdump) throw std::runtime_error("cannot start objdump");
  std::deque<std::pair<uintptr_t, Line>> recent;
  std::string symbol;
  char* buffer = nullptr;
  size_t capacity = 0;
  for (ssize_t length = 0; (length = getline(&buffer, &capacity, objdump)) > 0;) {
    const std::string_view line(buffer, length - 1);
    const uintptr_t address = hex_at(line);
    if (line.ends_with(">:")) {
      const std::string_view name = line.substr(line.find('<') + 1);
      symbol = name.substr(0, name.find_first_of("@>"));
      targets.insert(address);
    }
    if (const size_t range = line.find(" pc="); range != std::string::npos) {
      functions[hex_at(line.substr(range + 4))] = hex_at(line.substr(line.rfind('.') + 1));
    }
    const size_t bytes_at = line.find(":\t");
    const size_t text_at = line.find('\t', bytes_at + 2);
    if (bytes_at == std::string::npos || text_at == std::string::npos) continue;
    const size_t size = (line.find_last_not_of(' ', text_at - 1) - bytes_at + 1) / 3;
    const std::string_view text = without_prefixes(line.substr(text_at + 1));
    const uintptr_t target = note_references(*this, text);
    if (text.starts_with("j") || text.starts_with("ret")) jumps[address] = target;

    recent.emplace_back(address, Line{address + size, target, std::string(text), symbol});
    while (address - recent.front().first > kNear) recent.pop_front();
    if (text.starts_with("syscall")) sites.insert(address);
    if (!sites.empty() && address - *sites.rbegin() <= kNear) {
      lines.insert(recent.begin(), recent.end());
      recent.clear();
    }
  }
  free(buffer);
  if (pclose(objdump) != 0) throw std::runtime_error("objdump failed on " + path);
}

}  // namespace weft::test
