#include "packager/package/target_files.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/triple.h"
#include "formats/package/descriptor.h"
#include "packager/package/library.h"
#include "packager/package/plan_file.h"
#include "packager/toolchain/compiler.h"
#include "packager/toolchain/linker.h"
#include "packager/toolchain/object.h"

namespace mlpk::package {
namespace {

bool is_elf(const std::string& triple) { return toolchain::format_of(triple) == toolchain::Format::Elf; }

bool holds_kernels(const SourceFile& file) {
  const std::string stem = path_stem(file.name);
  return !file.is_users && !stem.ends_with("_entry") && !stem.ends_with("_metadata") &&
         !stem.ends_with("_bodies");
}

// Without a call graph: calls go from the entry points to the bodies to one file of kernels or to the user's
// C, and never back. Nothing recurses, and no global function of a generated file calls another.
int64_t coarse_stack_bound(const std::vector<toolchain::Unit>& units, const std::vector<SourceFile>& sources,
                           const std::string& name) {
  int64_t callers = 0;
  int64_t kernels = 0;
  for (const toolchain::Unit& unit : units) {
    const SourceFile& source = *find_named(sources, unit.path.substr(unit.path.find('/') + 1));
    if (source.name == name + "_metadata.c") continue;
    int64_t globals = 0;
    int64_t locals = 0;
    for (const auto& [function, bytes] : unit.frames) {
      const int64_t frame = bytes + toolchain::kFrameOverhead;
      if (function.starts_with(name + "_") && !source.is_users) {
        globals = std::max(globals, frame);
      } else {
        locals += frame;
      }
    }
    if (holds_kernels(source)) {
      kernels = std::max(kernels, globals + locals);
    } else {
      callers += globals + locals;
    }
  }
  return callers + kernels + toolchain::kLeafBytes;
}

void record_stack(const std::vector<Bytes>& objects, const manifest::Manifest& manifest,
                  manifest::Target& target) {
  const std::map<std::string, int64_t> bounds = toolchain::stack_bounds(objects);
  for (size_t i = 0; i < manifest.functions.size(); ++i) {
    const auto bound = bounds.find(manifest.functions[i].symbol);
    if (bound == bounds.end()) bug("no object defines {}", manifest.functions[i].symbol);
    target.functions[i].stack_bytes = bound->second;
  }
}

}  // namespace

void add_target(const BuildRequest& request, const target::Target& machine, const emit::TargetCode& code,
                const interface::TargetInterface& interface, Contents& contents) {
  const std::string& name = contents.manifest.name;
  Library library{.target = interface.manifest,
                  .sources = interface.sources,
                  .weights = {code.weights.chunks()},
                  .has_weights_in_c = target::has_weights_in_c(machine)};
  manifest::Target& target = library.target;
  library.sources.insert(library.sources.end(), code.sources.begin(), code.sources.end());
  // Flash is scarce, and the time goes into the kernels.
  const auto flags_of = [&](const SourceFile& source) {
    const bool is_small =
        machine.system == target::System::BareMetal && !holds_kernels(source) && !source.is_users;
    return std::vector<std::string>(is_small ? 1 : 0, "-Os");
  };
  const std::vector<toolchain::Unit> units =
      compile_library(library, flags_of, request.jobs, request.progress, contents);
  const auto objects = mapped<Bytes>(units, &toolchain::Unit::object);
  if (count_descriptors(objects) + count_descriptors(library.weights[0]) > 1) {
    fail(
        "the model's weights or names hold the mark that starts a library's descriptor\n"
        "  its library would pass for a damaged one, or for another package");
  }
  if (!is_elf(target.triple)) {
    for (auto& function : target.functions)
      function.stack_bytes = coarse_stack_bound(units, library.sources, name);
  }

  toolchain::DataSymbol& symbol = library.symbol;
  symbol = {name + "_weights", code.weights.size, machine.alignment};
  symbol.section = toolchain::section_for(symbol.name, symbol.size, target.triple,
                                          request.options.weights_section.value_or(""));
  const auto refuse = [&](const std::string& violations) {
    if (code.externs.empty()) bug("the code for {} breaks the rules for symbols{}", machine.name, violations);
    fail(
        "the package's C breaks the rules for symbols on {}{}\n  it may use no library, and no variable or "
        "constructor",
        machine.name, violations);
  };
  const std::map<std::string, int64_t> sizes = finish_library(std::move(library), refuse, contents);

  manifest::Target& listed = contents.manifest.targets.back();
  if (is_elf(listed.triple)) record_stack(objects, contents.manifest, listed);
  check_limits(request.limits_of(machine.name), listed, code, sizes);
  contents.items.push_back(plan_file(name, listed, code, sizes));
}

Bytes link_shared_library(const PackageFile& package, const manifest::Target& target,
                          const std::string& destination) {
  if (!is_linux(target.triple)) {
    fail("a shared library can be made only for Linux, and {} is not such a target\n  link {} instead",
         quote(target.name), printable(target.weights.path));
  }
  std::vector<std::string> flags = {fmt::format("-soname=lib{}.so", package.manifest().name)};
  if (is_android(target.triple)) flags.emplace_back("-zmax-page-size=16384");
  return toolchain::link_shared(package.member(target.weights.path).content, flags, destination);
}

}  // namespace mlpk::package
