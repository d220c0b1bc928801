#include "tests/harness/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <sstream>
#include <system_error>

#include "scripts/command/quoting.h"
#include "tests/harness/files.h"

namespace weft::test {

namespace {

Words environment_with(const Words& additions) {
  std::map<std::string, std::string> by_name;
  const auto add = [&](const std::string& entry) {
    by_name[entry.substr(0, entry.find('='))] = entry;
  };
  for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  std::erase_if(by_name, [](const auto& variable) {
    // BXFI_MAP would make a Criterion binary take itself for one of our workers.
    const std::string& name = variable.first;
    return name.starts_with("WEFT_") || name == "LD_PRELOAD" || name == "BXFI_MAP";
  });
  std::ranges::for_each(additions, add);
  Words entries;
  for (const auto& [name, entry] : by_name) entries.push_back(entry);
  return entries;
}

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string command_line_of(const Command& command) {
  std::string line = "env";
  for (const Words& words : {command.environment, command.arguments}) {
    for (const std::string& word : words) line += ' ' + weft::command::shell_word(word);
  }
  return line;
}

// Runs in the forked child.
void start_clean(const std::string& output, const std::string& errors) {
  setpgid(0, 0);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(open(output.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO);
  dup2(open(errors.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  const sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  rlimit core{};
  getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &core);
}

bool ends_within(pid_t pid, int seconds) {
  pollfd ended{static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), POLLIN, 0};
  if (ended.fd < 0) throw std::system_error(errno, std::system_category(), "pidfd_open");
  const long ready = TEMP_FAILURE_RETRY(poll(&ended, 1, seconds * 1000));
  close(ended.fd);
  return ready == 1;
}

}  // namespace

std::string Outcome::report() const {
  return command_line + "\n" + (timed_out ? "timed out" : "status " + std::to_string(status)) +
         "\noutput: " + output + "\nerrors: " + errors;
}

Outcome run(const Command& command) {
  const ScratchFolder capture;
  const ScratchFolder scratch;
  const std::string output = capture / "output";
  const std::string errors = capture / "errors";
  const std::string directory = command.directory.empty() ? scratch.path() : command.directory;
  const Words environment = environment_with(command.environment);
  const std::vector<char*> argv = pointers_to(command.arguments);
  const std::vector<char*> envp = pointers_to(environment);

  Outcome outcome;
  outcome.command_line = command_line_of(command);
  outcome.pid = fork();
  if (outcome.pid < 0) throw std::system_error(errno, std::system_category(), "fork");
  if (outcome.pid == 0) {
    start_clean(output, errors);
    if (chdir(directory.c_str()) == 0) execvpe(argv[0], argv.data(), envp.data());
    perror(argv[0]);
    _exit(127);
  }
  outcome.timed_out = !ends_within(outcome.pid, command.limit_seconds);
  kill(-outcome.pid, SIGKILL);  // before the wait, while the id is still ours
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(outcome.pid, &status, 0));
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  outcome.output = read_file(output);
  outcome.errors = read_file(errors);
  return outcome;
}

Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace weft::test
