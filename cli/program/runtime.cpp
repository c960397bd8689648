// mlpack-runtime
#include "cli/program.h"

namespace mlpk::cli {
namespace {

std::vector<Command> commands() {
  return {inspect_command(), run_command(), verify_command(), serve_command()};
}

}  // namespace

const Program& program() {
  static constexpr Program kProgram = {
      .name = "mlpack-runtime",
      .summary = "Runs the packages that mlpack builds. It holds no compiler.",
      .lacks =
          "\n  this program only uses packages; the full command, mlpack, builds, links and publishes them",
      .commands = commands};
  return kProgram;
}

void choose_program(char** /*words*/) {}
void need_compiler() {}

}  // namespace mlpk::cli
