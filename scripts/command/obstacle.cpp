#include "scripts/command/obstacle.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <memory>

#include "scripts/command/failure.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

using Effect = Obstacle::Effect;

constexpr std::string_view kGlibcLoader = "ld-linux-x86-64.so.2";

// Empty for a static program.
fs::path loader_of(Elf* elf) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_INTERP) continue;
    const Elf_Data* data =
        elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_BYTE);
    if (data == nullptr) break;
    const auto* name = static_cast<const char*>(data->d_buf);
    return std::string(name, strnlen(name, data->d_size));
  }
  return {};
}

bool is_go(Elf* elf) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && (name == std::string_view(".go.buildinfo") ||
                            name == std::string_view(".note.go.buildid"))) {
      return true;
    }
  }
  return false;
}

std::optional<Obstacle> obstacle_in_format(const fs::path& program) {
  const int fd = open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(fd, ELF_C_READ_MMAP, nullptr),
                                                     elf_end);
  close(fd);  // the mapping outlives it
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr) return {};
  if (header.e_machine != EM_X86_64 || gelf_getclass(elf.get()) != ELFCLASS64) {
    return {{Effect::breaks_loading, "is not an x86-64 program"}};
  }
  const fs::path loader = loader_of(elf.get());
  if (!loader.empty() && loader.filename() != kGlibcLoader) {
    return {{Effect::breaks_loading,
             "is not a glibc program (its loader is " + quote(loader.native()) + ")"}};
  }
  if (is_go(elf.get())) {
    return {{Effect::keeps_kernel_threads, "is a Go program, which has a scheduler of its own"}};
  }
  if (loader.empty() && program.filename() != kGlibcLoader) {
    return {{Effect::keeps_kernel_threads, "is statically linked, so nothing can be preloaded"}};
  }
  return {};
}

// The loader ignores LD_PRELOAD when exec has raised the process's privileges.
std::optional<Obstacle> obstacle_in_privileges(const fs::path& program) {
  struct stat file{};
  struct statvfs mount{};
  if (stat(program.c_str(), &file) != 0 || statvfs(program.c_str(), &mount) != 0) return {};
  const struct {
    const char* mark;
    bool present;
    bool raises;
  } privileges[] = {
      {"is setuid", (file.st_mode & S_ISUID) != 0, file.st_uid != getuid()},
      {"is setgid", (file.st_mode & S_ISGID) != 0, file.st_gid != getgid()},
      {"has file capabilities", getxattr(program.c_str(), "security.capability", nullptr, 0) > 0,
       getuid() != 0},
  };
  std::optional<Obstacle> harmless;
  for (const auto& [mark, present, raises] : privileges) {
    if (!present) continue;
    const std::string reason = fmt::format("{}, so the loader ignores LD_PRELOAD", mark);
    if (raises && (mount.f_flag & ST_NOSUID) == 0) return {{Effect::keeps_kernel_threads, reason}};
    harmless = {Effect::none_for_this_user, reason + " for users who gain privileges by it"};
  }
  return harmless;
}

}  // namespace

std::optional<Obstacle> obstacle_in(const fs::path& executable) {
  std::optional<Obstacle> obstacle = obstacle_in_format(executable);
  if (!obstacle) obstacle = obstacle_in_privileges(executable);
  if (obstacle) obstacle->reason.insert(0, quote(executable.native()) + ' ');
  return obstacle;
}

}  // namespace weft::command
