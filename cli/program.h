// What sets the programs apart. `mlpack-compiler` has every command. `mlpack-runtime` links no LLVM, and has
// the commands that use a package. So has `mlpack`, which thus starts at once, and becomes the compiler for
// all else. Each defines these in its own file under cli/program/, and shares all the rest.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace mlpk {
class PackageFile;
namespace manifest {
struct Target;
}
namespace loader {
class OpenPackage;
struct Code;
}  // namespace loader
}  // namespace mlpk

namespace mlpk::cli {

struct Program {
  std::string_view name;
  std::string_view summary;
  std::string_view lacks;  // a line for the message about an unknown command; may be empty
  std::vector<Command> (*commands)();

  // The rest takes LLVM, and is null in the programs that have none.

  // Holds each target's library against the manifest, or fails.
  void (*verify_symbols)(const PackageFile& package);
  // A target's C sources, compiled for this machine. Fails with the cause where that cannot be done.
  std::shared_ptr<const loader::Code> (*compile_for_host)(const loader::OpenPackage& package,
                                                          const manifest::Target& target);
  // Gives a package's code to a session of `run`.
  std::shared_ptr<const loader::Code> (*link_code)(const loader::OpenPackage& package);
};

const Program& program();

// In `mlpack` these do not return where they start the command again as the compiler. The first is called
// before anything else, and the second before the parts that take LLVM are used.
void choose_program(char** words);
void need_compiler();

}  // namespace mlpk::cli
