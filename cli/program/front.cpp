// mlpack
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "cli/program.h"
#include "formats/base/error.h"
#include "formats/base/lists.h"

namespace mlpk::cli {
namespace {

char** given_words = nullptr;

std::vector<Command> commands() { return {inspect_command(), run_command()}; }

// What has been read from a pipe would be lost by starting again.
bool names_a_pipe(std::string_view word) {
  std::error_code ignored;
  word.remove_prefix(word.find('=') + 1);
  return word == "-" || std::filesystem::is_other(word, ignored);
}

}  // namespace

const Program& program() {
  static constexpr Program kProgram = {.name = "mlpack", .commands = commands};
  return kProgram;
}

void choose_program(char** words) {
  given_words = words;
  Values arguments;
  while (*++words != nullptr) arguments.emplace_back(*words);
  if (arguments.empty() || find_named(commands(), arguments[0]) == nullptr ||
      std::ranges::any_of(arguments, names_a_pipe))
    need_compiler();
}

void need_compiler() {
  const std::string path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("mlpack-compiler");
  execv(path.c_str(), given_words);
  fail("cannot start {}: {}\n  it is built and installed beside mlpack", path, std::strerror(errno));
}

}  // namespace mlpk::cli
