#include "packager/package/target_files.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <set>

#include "formats/base/error.h"
#include "formats/base/parallel.h"
#include "formats/base/suggest.h"
#include "formats/base/triple.h"
#include "formats/package/descriptor.h"
#include "packager/package/audit.h"
#include "packager/package/consumer_files.h"
#include "packager/package/plan_file.h"
#include "packager/toolchain/compiler.h"
#include "packager/toolchain/linker.h"
#include "packager/toolchain/object.h"

namespace mlpk::package {
namespace {

using Progress = std::function<void(const std::string&)>;

// In the order of their sources, whichever thread made them.
struct Compiled {
  std::vector<toolchain::Object> objects;
  std::vector<toolchain::Frames> frames;  // unless the objects are ELF
  std::vector<const SourceFile*> units;
};

bool is_elf(const std::string& triple) { return toolchain::format_of(triple) == toolchain::Format::Elf; }

bool holds_kernels(const SourceFile& file) {
  const std::string stem = path_stem(file.name);
  return !file.is_users && !stem.ends_with("_entry") && !stem.ends_with("_metadata") &&
         !stem.ends_with("_bodies");
}

Compiled compile_sources(const TargetSources& from, const std::vector<SourceFile>& sources, int jobs,
                         const Progress& progress) {
  toolchain::FileTree tree;
  for (const SourceFile& header : from.headers) tree["include/" + header.name] = Bytes(header.text);
  std::vector<const SourceFile*> units;
  std::set<std::string> names;
  for (const SourceFile& source : sources) {
    if (!names.insert(source.name).second) bug("two sources are called {}", source.name);
    if (source.name.ends_with(".c")) units.push_back(&source);
    // Each compilation copies the tree, and nothing includes a generated .c file.
    if (source.is_users || !source.name.ends_with(".c")) tree["src/" + source.name] = Bytes(source.text);
  }

  // With the longest first, the threads finish close together.
  std::vector<size_t> order(units.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return units[i]->text.size(); });

  Compiled compiled{std::vector<toolchain::Object>(units.size()),
                    std::vector<toolchain::Frames>(units.size()), units};
  std::mutex mutex;
  size_t started = 0;
  run_in_parallel(order, jobs, [&](size_t i) {
    {
      const std::scoped_lock lock(mutex);
      progress(fmt::format("compiling for {}: file {} of {}", from.target.name, ++started, units.size()));
    }
    std::vector<std::string> flags = target::machine_flags(from.target);
    flags.insert(flags.end(), units[i]->flags.begin(), units[i]->flags.end());
    flags.emplace_back("-Iinclude");
    // Flash is scarce, and the time goes into the kernels.
    if (from.target.system == target::System::BareMetal && !holds_kernels(*units[i]) && !units[i]->is_users)
      flags.emplace_back("-Os");
    const std::string path = "src/" + units[i]->name;
    toolchain::FileTree files = tree;
    files[path] = Bytes(units[i]->text);
    const std::string& triple = from.target.triple;
    compiled.objects[i] = {path_stem(units[i]->name) + ".o",
                           is_elf(triple)
                               ? toolchain::compile_c(files, path, triple, flags)
                               : toolchain::compile_c(files, path, triple, flags, compiled.frames[i])};
  });
  return compiled;
}

// Without a call graph: calls go from the entry points to the bodies to one file of kernels or to the user's
// C, and never back. Nothing recurses, and no global function of a generated file calls another.
int64_t coarse_stack_bound(const Compiled& compiled, const std::string& name) {
  int64_t callers = 0;
  int64_t kernels = 0;
  for (size_t i = 0; i < compiled.objects.size(); ++i) {
    if (compiled.objects[i].name == name + "_metadata.o") continue;
    int64_t globals = 0;
    int64_t locals = 0;
    for (const auto& [function, bytes] : compiled.frames[i]) {
      const int64_t frame = bytes + toolchain::kFrameOverhead;
      if (function.starts_with(name + "_") && !compiled.units[i]->is_users) {
        globals = std::max(globals, frame);
      } else {
        locals += frame;
      }
    }
    if (holds_kernels(*compiled.units[i])) {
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

void add_target(const TargetSources& from, int jobs, const Progress& progress, Contents& contents) {
  const std::string& name = contents.manifest.name;
  const std::string folder = fmt::format("targets/{}/", from.target.name);
  manifest::Target target = from.interface.manifest;

  std::vector<SourceFile> sources = from.interface.sources;
  sources.insert(sources.end(), from.code.sources.begin(), from.code.sources.end());
  for (const SourceFile& source : sources) {
    contents.items.push_back(
        make_item<manifest::SourceFile>(folder + "src/" + source.name, {Bytes(source.text)}, target.name));
  }

  const Compiled compiled = compile_sources(from, sources, jobs, progress);
  std::vector<toolchain::Object> objects = compiled.objects;
  std::vector<Bytes> code;
  for (const toolchain::Object& object : objects) {
    code.push_back(object.bytes);
    contents.items.push_back(
        make_item<manifest::ObjectFile>(folder + "obj/" + object.name, {object.bytes}, target.name));
  }

  toolchain::DataSymbol symbol = {name + "_weights", from.code.weights.size, from.target.alignment,
                                  is_elf(target.triple) ? from.weights_section : ""};
  if (symbol.section.empty())
    symbol.section = toolchain::section_for(symbol.name, symbol.size, target.triple);
  toolchain::LibraryHead head(objects, symbol, target.triple, target.flags);
  objects.push_back(head.placeholder());
  const Audit found = audit(objects, name, target);
  if (!found.violations.empty() && !from.code.externs.empty()) {
    fail(
        "the package's C breaks the rules for symbols on {}{}\n  it may use no library, and no variable or "
        "constructor",
        target.name, found.violations);
  }
  if (!found.violations.empty())
    bug("the code for {} breaks the rules for symbols{}", target.name, found.violations);
  contents.manifest.symbols.insert(contents.manifest.symbols.end(), found.symbols.begin(),
                                   found.symbols.end());
  target.code_bytes = found.code_bytes;
  if (is_elf(target.triple)) {
    record_stack(code, contents.manifest, target);
  } else {
    for (auto& function : target.functions) function.stack_bytes = coarse_stack_bound(compiled, name);
  }
  check_limits(from.limits, target, from.code, found.sizes);
  contents.items.push_back(plan_file(name, target, from.code, found.sizes));

  if (is_linux(target.triple)) {
    const std::vector<std::string> without_weights = {
        fmt::format("--defsym={}={}_descriptor", symbol.name, name)};
    contents.items.push_back(make_item<manifest::LoadableFile>(
        folder + "code.so", {toolchain::link_shared(code, without_weights)}, target.name));
  }

  const Chunks weights = from.code.weights.chunks();
  if (count_descriptors(code) + count_descriptors(weights) > 1) {
    fail(
        "the model's weights or names hold the mark that starts a library's descriptor\n"
        "  its library would pass for a damaged one, or for another package");
  }
  target.weights.path = fmt::format("{}lib{}.a", folder, name);
  const bool weights_in_c = target::has_weights_in_c(from.target);
  if (weights_in_c) {
    contents.items.push_back(make_item<manifest::SourceFile>(fmt::format("{}src/{}.c", folder, symbol.name),
                                                             {Bytes(weights_source(symbol, weights))},
                                                             target.name));
  }
  contents.libraries.push_back({.head = std::move(head),
                                .weights = weights,
                                .makefile = makefile(name, target, symbol, weights_in_c, sources)});
  contents.manifest.targets.push_back(std::move(target));
}

Bytes link_shared_library(const PackageFile& package, const manifest::Target& target,
                          const std::string& destination) {
  if (!is_linux(target.triple)) {
    fail("a shared library can be made only for Linux, and {} is not such a target\n  link {} instead",
         quote(target.name), printable(target.weights.path));
  }
  const std::vector<std::string> flags = {fmt::format("-soname=lib{}.so", package.manifest().name)};
  return toolchain::link_shared(package.member(target.weights.path).content, flags, destination);
}

}  // namespace mlpk::package
