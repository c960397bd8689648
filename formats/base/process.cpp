#include "formats/base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "formats/base/error.h"
#include "formats/base/file.h"

namespace mlpk {
namespace {

std::vector<char*> null_terminated(const std::vector<std::string>& texts) {
  std::vector<char*> list(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) list[i] = const_cast<char*>(texts[i].c_str());
  return list;
}

std::array<int, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::strerror(errno));
  return ends;
}

}  // namespace

pid_t start_child(const Child& child, int input, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (child.drops_errors) posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // The command blocks the signals that it waits for, and a child would inherit that.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (child.group ? POSIX_SPAWN_SETPGROUP : 0));
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setpgroup(&attributes, child.group.value_or(0));

  pid_t process = 0;
  const int error = posix_spawnp(&process, child.words[0].c_str(), &actions, &attributes,
                                 null_terminated(child.words).data(),
                                 child.environment ? null_terminated(*child.environment).data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error == 0 ? process : -1;
}

Finished run_child(const Child& child, const std::string& input) {
  const auto [its_input, to_it] = make_pipe();
  const auto [from_it, its_output] = make_pipe();
  // Written first, the input cannot meet a child that has already gone.
  write_all(to_it, std::as_bytes(std::span(input)), child.words[0]);
  const pid_t process = start_child(child, its_input, its_output);
  Finished result = {.error = process < 0 ? errno : 0};
  for (const int end : {its_input, to_it, its_output}) close(end);
  result.output = read_all(from_it, child.words[0]).text();
  close(from_it);
  while (process > 0 && waitpid(process, &result.status, 0) < 0 && errno == EINTR) {
  }
  return result;
}

}  // namespace mlpk
