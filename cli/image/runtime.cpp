#include "cli/image/runtime.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <system_error>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::cli {
namespace {

std::string find_runtime() {
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("mlpack-runtime");
  if (!std::filesystem::exists(path)) {
    fail("{} is missing, and it is the program that an image runs\n  it is built and installed beside mlpack",
         path.string());
  }
  return path;
}

// As ldd does: with that variable set, the dynamic linker lists what it would load and runs nothing. It gets
// no LD_PRELOAD, which is no part of the program.
std::string list_libraries(std::string program) {
  std::string trace = "LD_TRACE_LOADED_OBJECTS=1";
  const char* folders = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  std::string search = fmt::format("LD_LIBRARY_PATH={}", folders != nullptr ? folders : "");
  const std::array<char*, 3> environment = {trace.data(), search.data(), nullptr};
  const std::array<char*, 2> arguments = {program.data(), nullptr};

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  const Bytes listing = error == 0 ? read_all(ends[0], "the list of libraries") : Bytes();
  close(ends[0]);
  if (error != 0) fail("cannot start {}: {}", program, std::generic_category().message(error));
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) fail("cannot list the libraries of {}\n  try: ldd {}", program, program);
  return std::string(listing.text());
}

NewMember executable(std::string path, std::string_view source) {
  return {.path = std::move(path), .content = {map_file(std::string(source))}, .executable = true};
}

}  // namespace

std::vector<NewMember> runtime_files() {
  const std::string program = find_runtime();
  std::vector<NewMember> files = {executable(std::string(kRuntimePath), program)};
  // Lines are "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)" for the dynamic linker, which must keep its path.
  constexpr std::string_view kArrow = " => ";
  std::istringstream lines(list_libraries(program));
  for (std::string line; std::getline(lines, line);) {
    const std::string_view entry = trimmed(std::string_view(line).substr(0, line.rfind(" (0x")));
    const size_t arrow = entry.find(kArrow);
    const std::string_view name = entry.substr(0, arrow);
    const std::string_view source =
        arrow == std::string_view::npos ? name : entry.substr(arrow + kArrow.size());
    if (source == "not found")
      fail("{} needs the library {}, which this machine lacks", program, quote(name));
    if (name.starts_with('/')) {
      files.push_back(executable(std::string(name.substr(1)), source));
    } else if (arrow != std::string_view::npos) {
      files.push_back(executable(fmt::format("{}/{}", kLibraryFolder, name), source));
    }
  }
  return files;
}

}  // namespace mlpk::cli
