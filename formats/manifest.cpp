#include "formats/manifest.h"

#include <algorithm>
#include <set>

#include "formats/dtype.h"
#include "formats/error.h"
#include "formats/suggest.h"
#include "formats/value/convert.h"
#include "formats/value/json.h"

namespace mlpk {

std::string_view embedded_schema(std::string_view name);

namespace manifest {
namespace {

template <class T>
const T* find_named(const std::vector<T>& all, std::string_view name) {
  for (const T& one : all) {
    if (one.name == name) return &one;
  }
  return nullptr;
}

std::string ports_text(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", port.name, type_text(port));
  }
  return text;
}

// Checks what the field types alone cannot, so that readers may index by rank and by function.
class Checker {
 public:
  explicit Checker(const value::Cursor& at) : at_(at) {}

  void check(const Manifest& manifest) {
    check(manifest.functions, manifest.imports);
    for (const Target& target : manifest.targets) check(target, manifest.functions);
    for (const MemberPackage& member : manifest.members) {
      unique("member", member.name);
      Checker(at_).check(member);
    }
    for (const value::Any<File>& file : manifest.files) {
      unique("file", file->path);
      not_negative("the size", file->path, {file->size});
    }
  }

  void check(const Descriptor& descriptor) { check(descriptor.functions, descriptor.imports); }

 private:
  void check(const MemberPackage& member) {
    check(member.functions, member.imports);
    for (const Target& target : member.targets) check(target, member.functions);
  }

  void check(const std::vector<Function>& functions, const std::vector<Import>& imports) {
    for (const Function& function : functions) {
      unique("function", function.name);
      check(function);
      for (const int64_t index : function.imports) {
        if (index < 0 || index >= std::ssize(imports))
          at_.fail(fmt::format("{} calls import {}, which is not listed", quote(function.name), index));
      }
    }
    for (const Import& import : imports) check(import.function);
  }

  void check(const Function& function) const {
    not_negative("the workspace", function.name, {function.workspace_bytes});
    for (const Port& port : function.inputs) check(port);
    for (const Port& port : function.outputs) check(port);
    for (const State& state : function.states) {
      check(state.input);
      check(state.output);
    }
    for (const Dimension& dim : function.free_dims) check(dim);
    for (const Dimension& dim : function.data_dims) check(dim);
  }

  void check(const Dimension& dim) const {
    if (dim.min < 0 || dim.min > dim.max) {
      at_.fail(fmt::format("the dimension {} has the range {}..{}", quote(dim.name), dim.min, dim.max));
    }
  }

  void check(const Port& port) const {
    bool agrees = port.shape.size() == port.max_shape.size();
    for (size_t axis = 0; agrees && axis < port.shape.size(); ++axis) {
      const auto* fixed = std::get_if<int64_t>(&port.shape[axis]);
      agrees = port.max_shape[axis] >= 0 && (fixed == nullptr || *fixed == port.max_shape[axis]);
    }
    if (!agrees)
      at_.fail(
          fmt::format("the max_shape of {} does not bound {}", quote(port.name), printable(type_text(port))));
  }

  void check(const Target& target, const std::vector<Function>& functions) {
    unique("target", target.name);
    const Weights& weights = target.weights;
    not_negative("the place of the weights", target.name,
                 {weights.offset, weights.member_offset, weights.size});
    if (!std::equal(functions.begin(), functions.end(), target.functions.begin(), target.functions.end(),
                    [](const Function& a, const TargetFunction& b) { return a.name == b.name; })) {
      at_.fail(fmt::format("the target {} does not list the package's functions", quote(target.name)));
    }
    for (const TargetFunction& needs : target.functions) {
      not_negative("the memory", needs.name,
                   {needs.workspace_bytes, needs.scratch_bytes, needs.state_bytes, needs.stack_bytes,
                    needs.alignment});
    }
  }

  void unique(std::string_view what, std::string_view name) {
    if (!seen_.emplace(what, name).second)
      at_.fail(fmt::format("the {} {} is listed twice", what, quote(name)));
  }

  void not_negative(std::string_view what, std::string_view name,
                    std::initializer_list<int64_t> sizes) const {
    if (std::min(sizes) < 0) at_.fail(fmt::format("{} of {} is negative", what, quote(name)));
  }

  const value::Cursor& at_;
  std::set<std::pair<std::string_view, std::string_view>> seen_;
};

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
  Checker(at).check(object);
}

}  // namespace

void from_node(const value::Cursor& at, Manifest& object) { read_versioned(at, object); }
void from_node(const value::Cursor& at, Descriptor& object) { read_versioned(at, object); }

Manifest parse(std::string_view json, std::string_view source) {
  return value::from_json<Manifest>(json, source);
}

std::string serialize(const Manifest& manifest) { return value::to_json(manifest); }

std::string_view json_schema() { return embedded_schema("manifest.schema.json"); }

std::string type_text(const Port& port) {
  std::string extents;
  for (const Extent& extent : port.shape) {
    if (!extents.empty()) extents += ',';
    extents += std::visit([](const auto& held) { return fmt::format("{}", held); }, extent);
  }
  return fmt::format("{}[{}]", name(port.dtype), extents);
}

std::string signature_text(const Function& function) {
  return fmt::format("{}({}) -> ({})", function.name, ports_text(function.inputs),
                     ports_text(function.outputs));
}

std::vector<size_t> functions_named(std::span<const Function> functions, std::string_view name) {
  std::vector<size_t> found;
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string_view own = functions[i].name;
    if (own == name) return {i};
    if (own.substr(own.find('.') + 1) == name) found.push_back(i);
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

const Function* find_function(const Manifest& manifest, std::string_view name) {
  return find_named(manifest.functions, name);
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
