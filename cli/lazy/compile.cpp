#include "cli/lazy/compile.h"

#include <algorithm>

#include "cli/console.h"
#include "formats/base/error.h"
#include "formats/base/processors.h"
#include "formats/base/suggest.h"
#include "packager/target/target.h"
#include "packager/toolchain/compiler.h"
#include "runtime/jit/orc.h"
#include "runtime/loader/host.h"

namespace mlpk::cli::lazy {
namespace {

// The one with the least to compile.
const manifest::Target& choose_target(const loader::OpenPackage& package) {
  const std::vector<manifest::Target>& targets = package.file()->manifest().targets;
  if (targets.empty()) fail("{} has no code for any machine", package.origin());
  return *std::ranges::min_element(targets, {},
                                   [](const manifest::Target& target) { return target.variants.size(); });
}

// NAME_weights.c is large, and only spells the bytes that are mapped already.
bool spells_weights(const loader::OpenPackage& package, const std::string& path) {
  const auto is_its = [&](const std::string& name) { return path.ends_with("/" + name + "_weights.c"); };
  return is_its(package.name()) || std::ranges::any_of(package.member_names(), is_its);
}

}  // namespace

std::shared_ptr<const loader::Code> compile_and_link(const loader::OpenPackage& package,
                                                     const manifest::Target& target) {
  const manifest::Manifest& manifest = package.file()->manifest();
  toolchain::FileTree tree;
  std::vector<toolchain::Unit> units;
  for (const auto& file : manifest.files) {
    const bool is_source = file.is<manifest::SourceFile>() && file->target == target.name;
    if (!is_source && !file.is<manifest::HeaderFile>()) continue;
    if (spells_weights(package, file->path)) continue;
    tree[file->path] = package.checked_copy(*file);
    if (is_source && file->path.ends_with(".c"))
      units.push_back({file->path, tree[file->path], {"-Iinclude"}});
  }

  try {
    toolchain::compile_units(tree, target::default_target().triple, units, usable_processors());
  } catch (const InternalError& error) {
    // These sources are input, and may hold C that their author wrote for one processor.
    const std::string_view text = error.what();
    fail(
        "the sources of {} for {} do not compile for this machine{}\n  build it with --target {}, or run it "
        "on the device with --remote",
        package.origin(), printable(target.name), text.substr(std::min(text.find('\n'), text.size())),
        target::default_target().name);
  }
  const auto object_of = [](const toolchain::Unit& unit) { return jit::Object{unit.path, unit.object}; };
  return jit::link_objects(package, target, mapped<jit::Object>(units, object_of));
}

std::shared_ptr<const loader::Code> link_or_compile(const loader::OpenPackage& package) {
  if (package.file() == nullptr || loader::has_host_code(package.file()->manifest()))
    return jit::link_package(package);
  const manifest::Target& target = choose_target(package);
  note(fmt::format("{} has no code for this machine, so its C sources for {} are compiled in memory",
                   package.origin(), printable(target.name)));
  return compile_and_link(package, target);
}

}  // namespace mlpk::cli::lazy
