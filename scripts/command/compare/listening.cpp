#include "scripts/command/compare/listening.h"

#include <fstream>
#include <set>

#include "scripts/command/files.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

// The socket tables of proc(5), and how each marks a socket that waits for clients.
constexpr struct {
  const char* file;
  size_t mark_column;
  std::string_view mark;
  size_t inode_column;
} kTables[] = {
    {"tcp", 3, "0A", 9},  {"tcp6", 3, "0A", 9},       {"udp", 3, "07", 9},
    {"udp6", 3, "07", 9}, {"unix", 3, "00010000", 6},
};

// What each descriptor refers to, such as "socket:[1234]". The process may end while we look.
std::set<std::string> open_files(const fs::path& process) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::directory_iterator fd(process / "fd", error); fd != fs::end(fd); fd.increment(error)) {
    files.insert(fs::read_symlink(*fd, error));
  }
  return files;
}

}  // namespace

bool is_listening(pid_t pid) {
  const fs::path process = fs::path("/proc") / std::to_string(pid);
  const std::set<std::string> files = open_files(process);
  for (const auto& table : kTables) {
    std::ifstream rows(process / "net" / table.file);
    for (std::string row; std::getline(rows, row);) {
      const Words columns = words_of(row);
      if (columns.size() > table.inode_column && columns[table.mark_column] == table.mark &&
          files.contains("socket:[" + columns[table.inode_column] + "]")) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace weft::command
