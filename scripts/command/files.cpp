#include "scripts/command/files.h"

#include <fcntl.h>
#include <unistd.h>

#include "scripts/command/failure.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

Failure unwritable(const fs::path& path) {
  return Failure::from_errno("cannot write " + quote(path.native()));
}

// A write through such a link makes its target, whereas O_EXCL refuses the link.
fs::path behind_dangling_links(fs::path path) {
  std::error_code error;
  while (fs::is_symlink(path, error) &&
         fs::status(path, error).type() == fs::file_type::not_found) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

}  // namespace

void write_file(const fs::path& path, std::string_view text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw unwritable(path);
}

void check_writable(const fs::path& name) {
  const fs::path path = behind_dangling_links(name);
  // Only an attempt tells: access() grants root even what the file system will refuse.
  if (const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600); fd >= 0) {
    close(fd);
    unlink(path.c_str());
    return;
  }
  if (errno != EEXIST || access(path.c_str(), W_OK) != 0) throw unwritable(path);
  if (!fs::is_directory(path)) return;
  errno = EISDIR;
  throw unwritable(path);
}

bool are_one_file(const fs::path& one, const fs::path& other) {
  return !fs::is_other(one) &&
         fs::weakly_canonical(fs::absolute(one)) == fs::weakly_canonical(fs::absolute(other));
}

fs::path own_executable() { return fs::read_symlink("/proc/self/exe"); }

}  // namespace weft::command
