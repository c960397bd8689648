// mlpack-runtime
#include "cli/program.h"
#include "formats/base/error.h"
#include "runtime/loader/package.h"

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

std::string verify_symbols(const PackageFile& /*package*/) {
  return "not checked: that needs the full command, mlpack";
}

std::shared_ptr<const loader::Code> compile_for_host(const loader::OpenPackage& /*package*/,
                                                     const manifest::Target& /*target*/) {
  fail("compiling its sources needs the full command, mlpack");
}

// Without LLVM it is code.so that is loaded.
std::shared_ptr<const loader::Code> link_code(const loader::OpenPackage& package) { return package.code(); }

}  // namespace mlpk::cli
