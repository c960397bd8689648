#include "packager/package/library.h"

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/sha256.h"
#include "formats/base/triple.h"
#include "packager/interface/interface.h"
#include "packager/interface/javascript.h"
#include "packager/interface/rust.h"
#include "packager/package/audit.h"
#include "packager/package/consumer_files.h"
#include "packager/toolchain/linker.h"

namespace mlpk::package {
namespace {

template <class Kind>
void add_file(const Library& library, const std::string& path, const Bytes& content, Contents& contents) {
  const std::string& target = library.target.name;
  contents.items.push_back(make_item<Kind>(fmt::format("targets/{}/{}", target, path), {content}, target));
}

// The loader gives the weights through mlpk_options, so here each NAME_weights stands for NAME_descriptor.
Bytes loadable_code(const Library& library) {
  std::vector<std::string> aliases;
  for (const toolchain::DataSymbol& part : toolchain::defined_symbols(library.symbol))
    aliases.push_back(
        fmt::format("--defsym={}={}_descriptor", part.name, part.name.substr(0, part.name.rfind('_'))));
  return toolchain::link_shared(mapped<Bytes>(library.objects, &toolchain::Object::bytes), aliases);
}

// `link --target` may have left WebAssembly out.
void add_javascript(Contents& contents) {
  const manifest::Manifest& manifest = contents.manifest;
  const auto target = std::ranges::find(manifest.targets, "wasm32", &manifest::Target::name);
  if (target == manifest.targets.end()) return;
  const SourceFile exports = interface::javascript_exports(manifest.name);
  toolchain::FileTree files = headers_of(contents);
  files[exports.name] = Bytes(exports.text);
  std::vector<std::string> flags = target->flags;
  flags.insert(flags.end(), {"-Iinclude", "-Os"});
  const PendingLibrary& library = contents.libraries[target - manifest.targets.begin()];
  int64_t stack = 0;
  for (const manifest::TargetFunction& function : target->functions)
    stack = std::max(stack, function.stack_bytes);
  const Bytes module =
      toolchain::link_wasm(toolchain::compile_c(files, exports.name, target->triple, flags),
                           library.head.with_data(library.weights, library.head.size()), stack);
  contents.items.push_back(
      make_item<manifest::BindingFile>(fmt::format("js/{}.wasm", manifest.name), {module}));
  add_text_files<manifest::BindingFile>("js/", interface::javascript_module(manifest), contents);
}

}  // namespace

toolchain::FileTree headers_of(const Contents& contents) {
  toolchain::FileTree tree;
  for (const Item& item : contents.items) {
    if (item.file.is<manifest::HeaderFile>()) tree[item.file->path] = item.content[0];
  }
  return tree;
}

std::vector<toolchain::Unit> compile_library(
    Library& library, const std::function<std::vector<std::string>(const SourceFile&)>& flags_of, int jobs,
    const std::function<void(const std::string&)>& progress, Contents& contents) {
  toolchain::FileTree tree = headers_of(contents);
  std::vector<toolchain::Unit> units;
  for (const SourceFile& source : library.sources) {
    const std::string path = "src/" + source.name;
    const Bytes text(source.text);
    MLPK_ASSERT(find_named(library.sources, source.name) == &source);
    add_file<manifest::SourceFile>(library, path, text, contents);
    if (source.is_users || !path.ends_with(".c")) tree[path] = text;
    if (!path.ends_with(".c")) continue;
    std::vector<std::string>& flags =
        units.emplace_back(toolchain::Unit{path, text, library.target.flags}).flags;
    for (const auto& more : {source.flags, {"-Iinclude"}, flags_of(source)})
      flags.insert(flags.end(), more.begin(), more.end());
  }
  toolchain::compile_units(tree, library.target.triple, units, jobs, [&](size_t begun) {
    if (progress)
      progress(fmt::format("compiling for {}: file {} of {}", library.target.name, begun, units.size()));
  });
  for (const toolchain::Unit& unit : units) {
    library.objects.push_back({path_stem(unit.path) + ".o", unit.object});
    add_file<manifest::ObjectFile>(library, "obj/" + library.objects.back().name, unit.object, contents);
  }
  return units;
}

std::map<std::string, int64_t> finish_library(Library library,
                                              const std::function<void(const std::string&)>& refuse,
                                              Contents& contents) {
  manifest::Manifest& manifest = contents.manifest;
  manifest::Target& target = library.target;
  toolchain::LibraryHead head(library.objects, library.symbol, target.triple, target.flags);
  std::vector<toolchain::Object> all = library.objects;
  all.push_back(head.placeholder());
  const Audit found = audit(all, manifest.name, target, manifest.members);
  if (!found.violations.empty()) refuse(found.violations);
  manifest.symbols.insert(manifest.symbols.end(), found.symbols.begin(), found.symbols.end());
  target.code_bytes = found.code_bytes;
  target.weights.path = fmt::format("targets/{}/lib{}.a", target.name, manifest.name);
  if (is_linux(target.triple))
    add_file<manifest::LoadableFile>(library, "code.so", loadable_code(library), contents);

  Chunks weights;
  std::string in_c;
  for (size_t i = 0; i < library.weights.size(); ++i) {
    const toolchain::DataSymbol& part = toolchain::defined_symbols(library.symbol)[i];
    if (const size_t gap = part.offset - total_size(weights); gap > 0) weights.push_back(Bytes::zeros(gap));
    weights.insert(weights.end(), library.weights[i].begin(), library.weights[i].end());
    if (library.has_weights_in_c)
      in_c.append(i == 0 ? "" : "\n").append(weights_source(part, library.weights[i]));
  }
  if (target.weights.sha256.empty()) target.weights.sha256 = sha256(weights);
  if (library.has_weights_in_c)
    add_file<manifest::SourceFile>(library, "src/" + library.symbol.name + ".c", Bytes(std::move(in_c)),
                                   contents);
  const std::string rules =
      makefile(manifest.name, target, library.symbol, library.has_weights_in_c, library.sources);
  contents.libraries.push_back({std::move(head), weights, rules + library.more_rules});
  manifest.targets.push_back(std::move(target));
  return found.sizes;
}

void add_shared_files(Contents& contents, const std::function<int64_t()>& instance_bytes) {
  for (Item& item : discovery_files(contents.manifest)) contents.items.push_back(std::move(item));
  add_text_files<manifest::ExtraFile>("extras/", interface::runtime_extras(), contents);
  if (contains(contents.manifest.options.bindings, spec::Binding::Js)) add_javascript(contents);
  if (!contains(contents.manifest.options.bindings, spec::Binding::Rust)) return;
  const auto bytes = instance_bytes ? std::optional(instance_bytes()) : std::nullopt;
  add_text_files<manifest::BindingFile>("bindings/rust/", interface::rust_crate(contents.manifest, bytes),
                                        contents);
}

}  // namespace mlpk::package
