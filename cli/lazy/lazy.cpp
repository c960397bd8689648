#include "cli/lazy/lazy.h"

#include <algorithm>
#include <filesystem>

#include "cli/console.h"
#include "cli/program.h"
#include "formats/base/suggest.h"
#include "runtime/jit/search_path.h"
#include "runtime/jit/session.h"
#include "runtime/loader/c_api.h"
#include "runtime/loader/host.h"

namespace mlpk::cli::lazy {
namespace {

double seconds_of(const Arguments& arguments) {
  if (std::ranges::count(arguments.folders, "") > 0) misuse("-L needs a folder; the current one is .");
  if (!arguments.wait) return 0;
  const std::string& text = *arguments.wait;
  const double seconds = parse_all<double>(text).value_or(-1);
  if (!(seconds >= 0))
    misuse("--wait takes a number of seconds, such as 30 or 0.5, but was given {}", quote(text));
  if (arguments.folders.empty()) misuse("--wait needs -L DIR, the folder in which packages are to appear");
  return seconds;
}

std::string way_out(const jit::Absent& absent, const std::string& importer, const Arguments& arguments) {
  std::string beside = std::filesystem::path(importer).parent_path().string();
  if (beside.empty()) beside = ".";
  if (!jit::find_files({beside}, absent.package()).empty())
    return fmt::format("{}.mlpk lies beside {}: add -L {}", absent.package(), importer, beside);
  std::string text = fmt::format("name the folder that holds {}.mlpk with -L DIR", absent.package());
  if (!arguments.folders.empty())
    text += arguments.wait ? ", wait longer" : ", wait for it with --wait SECONDS";
  return text + ", or merge the packages with `mlpack link`";
}

}  // namespace

Package link(const Package& package, const std::string& function, const Arguments& arguments,
             const mlpk_open_options& options) {
  const double seconds = seconds_of(arguments);
  const std::shared_ptr<const loader::OpenPackage>& open = package.get()->open;
  const bool is_foreign = open->file() != nullptr && !loader::has_host_code(open->file()->manifest());
  if (!is_foreign && open->listing().details(open->listing().find(function.c_str())).imports.empty())
    return package;

  need_compiler();
  jit::Sources sources = {.folders = arguments.folders, .open_flags = options.flags};
  if (options.public_key != nullptr) sources.public_key = options.public_key;
  sources.on_wait = [&](const jit::Need& need) {
    note(fmt::format("waiting up to {:g} s for {}.mlpk, which {} imports from", seconds, need.package,
                     printable(need.importer)));
  };
  // Without LLVM it is code.so that is loaded.
  const jit::Linker load = &loader::OpenPackage::code;
  jit::Session session(std::move(sources), program().link_code != nullptr ? program().link_code : load);
  session.add(open);
  try {
    const auto wiring = session.look_up(open->name(), function.c_str(), seconds);
    return Package(new mlpk_package{open, wiring});
  } catch (const jit::Absent& absent) {
    fail("{}\n  {}", absent.what(), way_out(absent, open->origin(), arguments));
  }
}

}  // namespace mlpk::cli::lazy
