#include "packager/compose/imports.h"

#include <algorithm>

#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "formats/package/imports.h"
#include "formats/package/internals.h"
#include "formats/package/package_file.h"
#include "packager/ctext/names.h"

namespace mlpk::compose {
namespace {

ir::Signature read_signature(const std::string& path, const ir::Function& import) {
  const PackageFile package(map_file(path), path);
  const manifest::Manifest& manifest = package.manifest();
  const manifest::Function* callee = find_callee(
      manifest::linkage_of(manifest), {.package = import.package, .function = {.name = import.name}});
  if (callee != nullptr) return signature_of(*callee);
  if (manifest.name != import.package && manifest.members.empty()) {
    fail("{} is the package {}, not {}\n  did you mean {}?", path, quote(manifest.name),
         quote(import.package), quote(manifest.name + "." + import.name));
  }
  manifest::refuse_internal(manifest.functions, manifest.internals, import.name, path);
  // This fails with the near names, unless the function is another member's.
  const size_t other = manifest::choose_function(manifest.functions, import.name, path);
  fail("{} has no function {}\n  did you mean {}?", path, quote(full_name(import)),
       quote(manifest.functions[other].name));
}

// The caller learns a size that depends on the data from the shapes that come back.
void check_dimensions(const ir::Signature& signature) {
  for (const ir::Symbol& symbol : signature.symbols) {
    if (is_open(symbol))
      fail("the dimension {} has no bound\n  give it one with --dim {}=1..MAX", quote(symbol.name),
           printable(symbol.name));
    const auto has_it = [&](const ir::Port& port) {
      return std::ranges::count(port.type.shape, ir::Dim(symbol)) > 0;
    };
    if (symbol.id >= signature.free_symbols && std::ranges::none_of(signature.outputs, has_it))
      fail("the dimension {} is not by itself the size of any output, so a caller cannot learn it",
           quote(symbol.name));
  }
}

}  // namespace

ir::FunctionPtr declare_import(const SpecFile& file, const std::string& name, const Ranges& ranges,
                               std::vector<std::string>& files) {
  const spec::ImportSpec& spec = file.spec.imports.at(name);
  const Place place = file.root()["imports"][name];
  const size_t dot = std::min(name.find('.'), name.size());
  ir::Function import{.name = name.substr(std::min(dot + 1, name.size())),
                      .convention = ir::Convention::Packed,
                      .package = name.substr(0, dot)};
  if (import.name.empty() || stored_name(name) != name || c_identifier(import.package) != import.package)
    place.fail("an import is called PACKAGE.FUNCTION, but this is {}", quote(name));
  if (spec.signature.has_value() == spec.from.has_value())
    place.fail("an import has either `signature` or `from`");

  ir::Graph graph;
  if (spec.from) {
    if (!spec.dims.empty())
      place["dims"].fail("`from` gives the ranges too\n  to narrow one, put `dims` on the pipeline");
    const std::string path = files.emplace_back(file.existing(*spec.from, place["from"]));
    graph.signature = place["from"].around([&] { return read_signature(path, import); });
  } else {
    graph.signature = declared_signature(spec.signature.value_or(""), spec.dims, ranges, place);
  }
  place.around([&] { check_dimensions(graph.signature); });
  import.graph = std::make_shared<const ir::Graph>(std::move(graph));
  return std::make_shared<const ir::Function>(std::move(import));
}

}  // namespace mlpk::compose
