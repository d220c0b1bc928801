#include "scripts/command/executable.h"

#include <unistd.h>

#include "core/base/text.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

// 0, or the errno that exec would give.
int exec_error(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

fs::path search_path(const std::string& name) {
  std::vector<fs::path> candidates;
  if (name.contains('/')) {
    candidates.emplace_back(name);
  } else if (!name.empty()) {
    const char* path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? std::string(path) + ':' : "/bin:/usr/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
      const fs::path candidate = fs::path(folder) / name;
      std::error_code ignored;
      if (fs::is_regular_file(candidate, ignored)) candidates.push_back(candidate);
    }
  }
  if (candidates.empty()) throw Failure(quote(name) + ": command not found", kNotFound);
  for (const fs::path& candidate : candidates) {
    if (exec_error(candidate) == 0) return candidate;
  }
  throw cannot_run(quote(name), exec_error(candidates.front()));
}

// Empty unless the file is a script. As for the kernel, a carriage return is part of the name.
std::string interpreter_of(const fs::path& file) {
  std::array<char, 256> head{};
  if (fs::is_regular_file(file)) std::ifstream(file).getline(head.data(), head.size());
  std::string_view line = head.data();
  if (!take_prefix(line, "#!")) return "";
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return std::string(line.substr(0, line.find_first_of(" \t")));
}

}  // namespace

fs::path find_executable(const std::string& name) {
  constexpr int kKernelsLimit = 4;  // of scripts that interpret scripts
  fs::path file = search_path(name);
  for (int depth = 0; depth < kKernelsLimit; ++depth) {
    const std::string interpreter = interpreter_of(file);
    if (interpreter.empty()) break;
    if (const int error = exec_error(interpreter)) {
      const char* hint = interpreter.ends_with('\r') ? " (a Windows line end)" : "";
      throw cannot_run(
          fmt::format("{} with its interpreter {}{}", quote(name), quote(interpreter), hint),
          error);
    }
    file = interpreter;
  }
  return file;
}

Failure cannot_run(const std::string& what, int error) {
  return Failure(fmt::format("cannot run {}: {}", what, std::strerror(error)),
                 error == ENOENT ? kNotFound : kCannotExecute);
}

}  // namespace weft::command
