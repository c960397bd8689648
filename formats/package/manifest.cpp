#include "formats/package/manifest.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "formats/package/manifest_checks.h"
#include "formats/package/manifest_text.h"
#include "formats/package/strings.h"
#include "formats/tensor/dtype.h"
#include "formats/value/convert.h"
#include "formats/value/json.h"

namespace mlpk {

std::string_view embedded_schema(std::string_view name);

namespace manifest {
namespace {

// The version is read first, since a newer format may have changed any other field.
template <class T>
void read_versioned(const value::Cursor& at, T& object) {
  const int64_t version = at.member("format_version").expect(value::Node::Kind::Int).integer;
  if (version > kFormatVersion) {
    at.fail(fmt::format("format_version is {}, and this release reads up to {}\n  use a newer mlpack",
                        version, kFormatVersion));
  }
  if (version < 1) at.fail(fmt::format("format_version is {}, and versions start at 1", version));
  value::read_fields(at, object);
  check(at, object);
}

}  // namespace

void from_node(const value::Cursor& at, Manifest& object) { read_versioned(at, object); }
void from_node(const value::Cursor& at, Descriptor& object) { read_versioned(at, object); }

Manifest parse(std::string_view json, std::string_view source) {
  check_size(json.size(), source);
  return value::from_json<Manifest>(json, source);
}

std::string serialize(const Manifest& manifest) { return value::to_json(manifest); }

std::string_view json_schema() { return embedded_schema("manifest.schema.json"); }

std::string type_text(const Port& port) {
  const std::string extents = joined(port.shape, ",", [](const Extent& extent) {
    return std::visit([](const auto& held) { return fmt::format("{}", held); }, extent);
  });
  return fmt::format("{}[{}]",
                     holds_strings(port) ? "string"
                     : is_one_text(port) ? "utf8"
                                         : name(port.dtype),
                     extents);
}

std::string signature_text(const Function& function) {
  return fmt::format("{}({}) -> ({})", function.name, joined(function.inputs, ", ", port_text),
                     joined(function.outputs, ", ", port_text));
}

std::vector<size_t> functions_named(std::span<const Function> functions, std::string_view name) {
  const std::string stored = stored_name(name);
  std::vector<size_t> found;
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string_view own = functions[i].name;
    if (own == stored) return {i};
    if (own.substr(own.find('.') + 1) == stored) found.push_back(i);
  }
  return found;
}

size_t choose_function(std::span<const Function> functions, std::string_view name, std::string_view origin) {
  const std::vector<size_t> found = functions_named(functions, name);
  if (found.size() == 1) return found[0];
  std::vector<std::string> names;
  std::vector<std::string> signatures;
  for (size_t i = 0; i < functions.size(); ++i) {
    if (!found.empty() && !std::ranges::binary_search(found, i)) continue;
    names.push_back(functions[i].name);
    signatures.push_back(signature_text(functions[i]));
  }
  if (!found.empty())
    fail("{} has several functions {}{}", origin, quote(name), list_line("name one of", names));
  fail("{} has no function {}{}", origin, quote(name),
       suggest_and_list(name, names, "functions", signatures));
}

std::optional<size_t> main_function(std::span<const Function> functions) {
  const auto is_main = [](const Function& function) { return !function.beside; };
  if (std::ranges::count_if(functions, is_main) != 1) return std::nullopt;
  return std::ranges::find_if(functions, is_main) - functions.begin();
}

const Target* find_target(const Manifest& manifest, std::string_view name) {
  return find_named(manifest.targets, name);
}

const value::Any<File>* find_file(const Manifest& manifest, std::string_view path) {
  for (const value::Any<File>& file : manifest.files) {
    if (file->path == path) return &file;
  }
  return nullptr;
}

}  // namespace manifest
}  // namespace mlpk
