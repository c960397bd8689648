// mlpack-compiler
#include "cli/console.h"
#include "cli/lazy/compile.h"
#include "cli/program.h"
#include "formats/base/text.h"
#include "packager/package/audit.h"

namespace mlpk::cli {
namespace {

std::vector<Command> commands() {
  return {
      build_command(),       // the order is that of --help
      inspect_command(),     //
      run_command(),         //
      extract_command(),     //
      link_command(),        //
      verify_command(),      //
      diff_command(),        //
      sign_command(),        //
      push_command(),        //
      pull_command(),        //
      serve_command(),       //
      image_command(),       //
      completion_command(),  //
      manual_command(),      //
  };
}

}  // namespace

const Program& program() {
  static constexpr Program kProgram = {
      .name = "mlpack",
      .summary =
          "Compiles a trained model into a package that C programs link, and that a loader opens by name.",
      .commands = commands};
  return kProgram;
}

void choose_program(char** /*words*/) {}
void need_compiler() {}

std::string verify_symbols(const PackageFile& package) {
  for (const manifest::Target& target : package.manifest().targets) package::verify_target(package, target);
  return counted(package.manifest().symbols.size(), "symbol") + " as in the manifest";
}

std::shared_ptr<const loader::Code> compile_for_host(const loader::OpenPackage& package,
                                                     const manifest::Target& target) {
  return lazy::compile_and_link(package, target);
}

std::shared_ptr<const loader::Code> link_code(const loader::OpenPackage& package) {
  return lazy::link_or_compile(package);
}

}  // namespace mlpk::cli
