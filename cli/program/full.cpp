// mlpack-compiler
#include "cli/lazy/compile.h"
#include "cli/program.h"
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

void verify_symbols(const PackageFile& package) {
  for (const manifest::Target& target : package.manifest().targets) package::verify_target(package, target);
}

}  // namespace

const Program& program() {
  static constexpr Program kProgram = {
      .name = "mlpack",
      .summary =
          "Compiles a trained model into a package that C programs link, and that a loader opens by name.",
      .commands = commands,
      .verify_symbols = verify_symbols,
      .compile_for_host = lazy::compile_and_link,
      .link_code = lazy::link_or_compile};
  return kProgram;
}

void choose_program(char** /*words*/) {}
void need_compiler() {}

}  // namespace mlpk::cli
