#include "scripts/command/process/core_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/procfs.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <set>

#include "core/base/text.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

// Removes one from the start of `bytes`. What is missing of it is zeros.
template <class T>
T take(std::string_view& bytes) {
  T value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

Nanos nanos_in(timeval time) {
  return to_nanos({.tv_sec = time.tv_sec, .tv_nsec = 0}) + time.tv_usec * kMicrosecond;
}

// A core may name any path, and a device or a pipe must not be opened.
size_t read_part(const std::string& path, uint64_t offset, void* into, size_t size) {
  std::error_code gone;
  if (!fs::is_regular_file(path, gone)) return 0;
  std::ifstream file(path);
  file.seekg(static_cast<std::streamoff>(offset)).read(static_cast<char*>(into), size);
  return file.gcount();
}

}  // namespace

CoreFile::CoreFile(const fs::path& path) {
  const std::string name = quote(path.native());
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) throw Failure::from_errno("cannot read " + name);
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(fd, ELF_C_READ_MMAP, nullptr));
  size_t size = 0;
  const char* bytes = elf_rawfile(elf_.get(), &size);
  close(fd);
  GElf_Ehdr header{};
  if (bytes == nullptr || gelf_getehdr(elf_.get(), &header) == nullptr ||
      header.e_type != ET_CORE || header.e_machine != EM_X86_64) {
    throw Failure(name + " is not a core file of an x86-64 process");
  }
  GElf_Phdr segment{};
  bool is_whole = true;
  for (int index = 0; is_whole && gelf_getphdr(elf_.get(), index, &segment) != nullptr; ++index) {
    is_whole = segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset;
    if (is_whole && segment.p_type == PT_LOAD) {
      dumped_[segment.p_vaddr] = {bytes + segment.p_offset, segment.p_filesz};
    } else if (is_whole && segment.p_type == PT_NOTE) {
      read_notes(elf_getdata_rawchunk(elf_.get(), segment.p_offset, segment.p_filesz, ELF_T_NHDR));
    }
  }
  if (!is_whole || pid_ == 0) throw Failure(name + " is cut short; see ulimit -c");
  drop_lost_files();
}

void CoreFile::read_notes(Elf_Data* notes) {
  GElf_Nhdr header{};
  size_t name = 0;
  size_t start = 0;
  for (size_t at = 0; (at = gelf_getnote(notes, at, &header, &name, &start)) != 0;) {
    std::string_view note(static_cast<const char*>(notes->d_buf) + start, header.n_descsz);
    if (header.n_type == NT_FILE) {
      read_mappings(note);
    } else if (header.n_type == NT_PRPSINFO) {
      pid_ = take<elf_prpsinfo>(note).pr_pid;
    } else if (header.n_type == NT_PRSTATUS) {
      const auto thread = take<elf_prstatus>(note);
      registers_[thread.pr_pid] = std::bit_cast<user_regs_struct>(thread.pr_reg);
      cpu_times_[thread.pr_pid] = sum(nanos_in(thread.pr_utime), nanos_in(thread.pr_stime));
    }
  }
}

// A count and a page size, then a row for each mapping, and then their paths.
void CoreFile::read_mappings(std::string_view note) {
  using Row = std::array<uint64_t, 3>;
  const auto [count, page_size] = take<std::array<uint64_t, 2>>(note);
  if (count > note.size() / sizeof(Row)) return;
  std::string_view paths = note.substr(count * sizeof(Row));
  for (uint64_t index = 0; index < count; ++index) {
    const auto [start, end, page] = take<Row>(note);
    mappings_.push_back({start, end, page * page_size, std::string(take_until(paths, '\0'))});
  }
}

// A core has the first page of each ELF file, with its build id.
void CoreFile::drop_lost_files() {
  std::set<std::string> unchanged;
  for (const Mapping& mapping : mappings_) {
    const std::string_view dumped = dumped_from(mapping.start).substr(0, kPageSize / 4);
    if (mapping.offset != 0 || !dumped.starts_with(ELFMAG)) continue;
    std::string present(dumped.size(), '\0');
    read_part(mapping.path, 0, present.data(), present.size());
    present == dumped ? void(unchanged.insert(mapping.path)) : lost_files_.push_back(mapping.path);
  }
  std::erase_if(mappings_, [&](const Mapping& each) { return !unchanged.contains(each.path); });
}

std::string_view CoreFile::dumped_from(uint64_t address) const {
  auto segment = dumped_.upper_bound(address);
  if (segment == dumped_.begin()) return {};
  const auto& [start, bytes] = *--segment;
  return bytes.substr(std::min(address - start, bytes.size()));
}

// The first thread's entry has the time of the whole process.
ThreadTimes CoreFile::times_of(pid_t tid) { return {.on_core = tid != pid_ ? cpu_times_[tid] : 0}; }

size_t CoreFile::read_now(uint64_t address, void* into, size_t size) const {
  size_t done = 0;
  for (size_t part = 1; done < size && part != 0; done += part, address += part) {
    char* rest = static_cast<char*>(into) + done;
    part = dumped_from(address).copy(rest, size - done);
    if (part != 0) continue;
    const auto mapping = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    if (mapping == mappings_.end() || address < mapping->start) break;
    part = read_part(mapping->path, mapping->offset + address - mapping->start, rest,
                     std::min(size - done, mapping->end - address));
  }
  return done;
}

}  // namespace weft::command
