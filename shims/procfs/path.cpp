#include "shims/procfs/path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "shims/call/user_memory.h"

namespace weft::proc {
namespace {

constexpr std::string_view kThreads = "/proc/self/task/";

struct alignas(8) OpenDirectory {
  int fd = 0;
  int32_t tid = 0;
};

// By descriptor number, the latest only. Closing leaves an entry, so identify() must confirm it.
constinit std::array<std::atomic<OpenDirectory>, 256> open_directories{};

std::atomic<OpenDirectory>& entry_for(unsigned fd) {
  return open_directories[fd % open_directories.size()];
}

// The tid whose directory `fd` is, or 0.
int32_t remembered_tid(int fd) {
  OpenDirectory entry = entry_for(fd).load(relaxed);
  if (entry.tid == 0 || entry.fd != fd) return 0;
  if (identify(fd) == Directory::one_thread) return entry.tid;
  entry_for(fd).compare_exchange_strong(entry, {});
  return 0;
}

// Empty if the string is unreadable, or longer than the buffer.
std::string_view read_string(const char* text, std::span<char> buffer) {
  for (size_t size = 0; size < buffer.size() && read_user(buffer[size], text + size); ++size) {
    if (buffer[size] == '\0') return {buffer.data(), size};
  }
  return {};
}

// Removes the next component of a path, with the slashes before it.
std::string_view take_component(std::string_view& path) {
  while (take_prefix(path, "/")) {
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
bool may_lead_to_thread(const char* path) {
  std::array<char, 4> start{};
  if (!read_user(start, reinterpret_cast<const decltype(start)*>(path))) return false;
  return (start[0] >= '1' && start[0] <= '9') ||
         (start[0] == '/' && start[1] == 'p' && start[2] == 'r' && start[3] == 'o');
}

bool may_be_in_procfs(int fd) {
  constexpr blksize_t kProcBlockSize = 1024;
  struct stat status {};
  return sys::call(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 &&
         status.st_blksize == kProcBlockSize && status.st_blocks == 0;
}

}  // namespace

ThreadPath find_thread_path(int directory, const char* path, std::span<char> buffer) {
  if (const int32_t tid = remembered_tid(directory); tid != 0) {
    const std::string_view name = read_string(path, buffer.subspan(1));
    buffer[0] = '/';
    if (!name.empty() && name[0] != '/') {
      return {fibers.find(tid), {buffer.data(), name.size() + 1}, kThreads};
    }
  }
  if (!may_lead_to_thread(path)) return {};
  std::string_view rest = read_string(path, buffer);
  if (!rest.starts_with('/')) {
    Fiber* fiber = fibers.find(number_in(take_component(rest)));
    if (fiber == nullptr || identify(directory) != Directory::threads) return {};
    return {fiber, rest, ""};
  }
  if (take_component(rest) != "proc") return {};
  const std::string_view name = take_component(rest);
  if (name == "thread-self") return {&this_fiber(), rest, kThreads, rest.empty()};
  if (!is_this_process(name)) return {fibers.find(number_in(name)), rest, "/proc/"};
  if (take_component(rest) != "task") return {};
  Fiber* fiber = fibers.find(number_in(take_component(rest)));
  return {fiber, rest, kThreads};
}

void remember_directory(int fd, const Fiber& fiber) {
  entry_for(fd).store({fd, fiber.id()}, relaxed);
}

Directory identify(int fd) {
  if (!may_be_in_procfs(fd)) return Directory::other;
  Text<48> link;
  link << "/proc/thread-self/";
  if (fd == AT_FDCWD) {
    link << "cwd";
  } else {
    link << "fd/" << fd;
  }
  std::array<char, 48> target{};
  const long size = sys::call(SYS_readlink, link.c_str(), target.data(), target.size());
  std::string_view rest(target.data(), std::max(size, 0L));
  if (take_component(rest) != "proc" || !is_this_process(take_component(rest))) {
    return Directory::other;
  }
  if (rest == "/task") return Directory::threads;
  if (take_prefix(rest, "/task/") && number_in(rest) > 0) return Directory::one_thread;
  return rest.ends_with("/fd") || rest.ends_with("/fdinfo") ? Directory::descriptors
                                                            : Directory::other;
}

}  // namespace weft::proc
