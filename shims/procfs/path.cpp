#include "shims/procfs/path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/threads/sysmon_mailbox.h"
#include "shims/call/user_memory.h"
#include "shims/task/threads.h"

namespace weft::proc {
namespace {

using Form = ThreadPath::Form;

constexpr size_t kLongestDirectory = 48;

struct alignas(8) OpenDirectory {
  int fd = 0;
  int32_t id = 0;
};

// By descriptor number, the latest only. Closing leaves an entry, so its path must confirm it.
constinit std::array<std::atomic<OpenDirectory>, 256> open_directories{};

std::atomic<OpenDirectory>& entry_for(unsigned fd) {
  return open_directories[fd % open_directories.size()];
}

Fiber* remembered_for(int fd) {
  const OpenDirectory entry = entry_for(fd).load(relaxed);
  return entry.id != 0 && entry.fd == fd ? fibers.find(entry.id) : nullptr;
}

// Removes the next component of a path, with the slashes and dots before it.
std::string_view take_component(std::string_view& path) {
  while (take_prefix(path, "/") || take_prefix(path, "./")) {
  }
  const std::string_view name(path.begin(), std::ranges::find(path, '/'));
  path.remove_prefix(name.size());
  return name;
}

// As procfs reads one: -1 unless the name is all digits, with no leading zero.
int32_t number_in(std::string_view name) {
  if (name.starts_with('0')) return -1;
  const int64_t number = take_number(name);
  return name.empty() && number <= INT32_MAX ? static_cast<int32_t>(number) : -1;
}

bool is_this_process(std::string_view name) {
  return name == "self" || number_in(name) == fibers.pid();
}

// Without a system call, for nearly every path.
bool may_lead_to_thread(int directory, const char* path) {
  constexpr std::array<std::string_view, 7> kNames{"self",   "thread-self", "task", "stat",
                                                   "status", "statm",       "comm"};
  if (remembered_for(directory) != nullptr) return true;
  std::array<char, 12> start{};
  size_t size = 0;
  for (; size < start.size() && read_user(start[size], path + size); ++size) {
    if (start[size] == '\0' || (start[size] == '/' && size != 0)) break;
  }
  const std::string_view name(start.data(), size);
  return name == "/proc" || number_in(name) > 0 || std::ranges::contains(kNames, name);
}

bool may_be_in_procfs(int fd) {
  struct stat status{};
  return sys::call(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 &&
         status.st_blksize == kBlockSize && status.st_blocks == 0;
}

// Empty unless the directory may lie in /proc.
std::string_view path_of(int fd, std::span<char> buffer) {
  if (!may_be_in_procfs(fd)) return {};
  Text<48> link;
  link << "/proc/thread-self/";
  fd == AT_FDCWD ? link << "cwd" : link << "fd/" << fd;
  const long size = sys::call(SYS_readlink, link.c_str(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max(size, 0L))};
}

std::string_view absolute(int directory, const char* path, std::span<char> buffer) {
  const std::string_view given = read_string(path, buffer.subspan(kLongestDirectory + 1));
  if (given.empty() || given.starts_with('/')) return given;
  const std::string_view start = path_of(directory, buffer.first(kLongestDirectory));
  if (start.empty()) return {};
  buffer[start.size()] = '/';
  char* rest = &buffer[start.size() + 1];
  return {buffer.data(), std::ranges::copy(given, rest).out};
}

}  // namespace

std::string_view read_string(const char* text, std::span<char> buffer) {
  for (size_t size = 0; size < buffer.size() && read_user(buffer[size], text + size); ++size) {
    if (buffer[size] == '\0') return {buffer.data(), size};
  }
  return {};
}

ThreadPath find_thread_path(int directory, const char* path, std::span<char> buffer) {
  if (!may_lead_to_thread(directory, path)) return {};
  std::string_view rest = absolute(directory, path, buffer);
  if (take_component(rest) != "proc") return {};
  const auto thread_named = [directory](std::string_view name) {
    const int32_t tid = number_in(name);
    return tid == sysmon::tid() ? remembered_for(directory) : find_thread(tid);
  };

  const std::string_view name = take_component(rest);
  if (name == "thread-self") return {&this_fiber(), rest, rest.empty() ? Form::link : Form::task};
  if (!is_this_process(name)) return {thread_named(name), rest, Form::by_tid};
  std::string_view in_task = rest;
  if (take_component(in_task) != "task") return {fibers.main(), rest, Form::process};
  Fiber* fiber = thread_named(take_component(in_task));
  return {fiber, in_task, Form::task};
}

void remember_directory(int fd, const Fiber& fiber) {
  if (fiber.home() == nullptr) entry_for(fd).store({fd, fiber.id()}, relaxed);
}

Directory identify(int fd) {
  std::array<char, kLongestDirectory> buffer{};
  std::string_view rest = path_of(fd, buffer);
  if (take_component(rest) != "proc") return Directory::other;
  if (const std::string_view name = take_component(rest);
      !is_this_process(name) && find_thread(number_in(name)) == nullptr) {
    return Directory::other;
  }
  if (rest == "/task") return Directory::threads;
  return rest.ends_with("/fd") || rest.ends_with("/fdinfo") ? Directory::descriptors
                                                            : Directory::other;
}

}  // namespace weft::proc
