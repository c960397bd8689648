#include "formats/package/manifest_checks.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/package/features.h"
#include "formats/package/package_file.h"
#include "formats/package/strings.h"

namespace mlpk::manifest {
namespace {

constexpr size_t kUnlistedMembers = 3;  // the manifest, its digest and its signature

class Checker {
 public:
  explicit Checker(const value::Cursor& at) : at_(at) {}

  void check(const Manifest& manifest) {
    check_package(manifest);
    at_most(kMaxInternals, manifest.internals.size(), "internal functions");
    at_most(kMaxPackagesInFile, manifest.members.size(), "linked packages");
    check_unique("member", manifest.members, &MemberPackage::name);
    for (const MemberPackage& member : manifest.members) check_package(member);

    at_most(kMaxMembers - kUnlistedMembers, manifest.files.size(), "files");
    check_unique("file", manifest.files, [](const auto& file) -> auto& { return file->path; });
    for (const value::Any<File>& file : manifest.files) {
      at_most(kMaxMemberPathBytes, file->path.size(), "bytes in a file's path");
      check_sizes("the size", file->path, {file->size});
      if (file->path.substr(0, file->path.find('/')) == kSignaturePath)
        refuse("the file {} is in the place of the signature", quote(file->path));
    }
  }

  void check(const Descriptor& descriptor) {
    check_file_name("package", descriptor.name);
    check_file_name("target", descriptor.target);
    at_most(kMaxInternals, descriptor.internals.size(), "internal functions");
    if (descriptor.members) at_most(kMaxPackagesInFile, descriptor.members->size(), "linked packages");
    check(descriptor.functions, descriptor.imports);
  }

 private:
  template <class Package>
  void check_package(const Package& package) {
    check_file_name("package", package.name);
    check(package.functions, package.imports);
    at_most(kMaxTargets, package.targets.size(), "targets");
    check_unique("target", package.targets, &Target::name);
    for (const Target& target : package.targets) check(target, package.functions);
  }

  void check(const std::vector<Function>& functions, const std::vector<Import>& imports) {
    at_most(kMaxFunctions, functions.size(), "functions");
    at_most(kMaxFunctions, imports.size(), "imports");
    check_unique("function", functions, &Function::name);
    for (const Function& function : functions) {
      check(function);
      for (const int64_t index : function.imports) {
        if (index < 0 || index >= std::ssize(imports))
          refuse("{} calls import {}, which is not listed", quote(function.name), index);
      }
    }
    for (const Import& import : imports) {
      check_file_name("imported package", import.package);
      check(import.function);
    }
  }

  void check(const Function& function) {
    check_name("function", function.name);
    const size_t ports = function.inputs.size() + function.outputs.size() + function.states.size();
    const size_t dimensions = function.free_dims.size() + function.data_dims.size();
    at_most(kMaxPorts, ports, "inputs, outputs and states in one function");
    at_most(kMaxDimensions, dimensions, "dimensions in one function");
    at_most(kMaxSignatureParts, parts_ += ports + dimensions + function.imports.size(),
            "inputs, outputs, states, dimensions and calls of imports in all functions");
    check_sizes("the workspace", function.name, {function.workspace_bytes});
    check_unique("input", function.inputs, &Port::name);  // a model may list one output twice

    for (const Dimension& dim : function.free_dims) check(dim);
    for (const Dimension& dim : function.data_dims) check(dim);
    const size_t formulas_before = formula_bytes_;
    for (const Port& port : function.inputs) {
      check(port);
      check_bounds(port, function.free_dims);
    }
    for (const Port& port : function.outputs) check(port);
    for (const auto* ports : {&function.inputs, &function.outputs}) {
      if (!has_whole_text(*ports)) refuse("the strings of {} do not match their bytes", quote(function.name));
    }
    for (const State& state : function.states) {
      check(state.input);
      check(state.output);
    }
    // Reading a formula tries each name at each place.
    at_most(kMaxFormulaSearch, formula_search_ += (formula_bytes_ - formulas_before) * dimensions,
            "bytes in formulas times the dimensions of their functions");
  }

  void check(const Dimension& dim) const {
    at_most(kMaxNameBytes, dim.name.size(), "bytes in a dimension's name");
    check_c_string(dim.name);
    if (dim.min < 0 || dim.min > dim.max || dim.max > kMaxListedSize)
      refuse("the dimension {} has the range {}..{}", quote(dim.name), dim.min, dim.max);
    if (dim.rule && (dim.rule->step < 1 || dim.rule->step > dim.max || dim.rule->first < dim.min ||
                     dim.rule->first > dim.max))
      refuse("the rule of the dimension {} does not lie in its range", quote(dim.name));
  }

  void check(const Port& port) {
    check_c_string(port.name);
    at_most(kMaxFileRank, port.shape.size(), "axes in one shape");
    if (port.fallback && (!port.shape.empty() || port.text))
      refuse("{} has a fallback, but is no scalar", quote(port.name));
    bool agrees = port.shape.size() == port.max_shape.size();
    int64_t elements = 1;  // without the empty axes, which would hide an overflow in the strides
    for (size_t axis = 0; agrees && axis < port.shape.size(); ++axis) {
      const auto* fixed = std::get_if<int64_t>(&port.shape[axis]);
      const int64_t bound = port.max_shape[axis];
      agrees = bound >= 0 && (fixed == nullptr || *fixed == bound);
      if (fixed == nullptr) formula_bytes_ += std::get<std::string>(port.shape[axis]).size();
      if (bound > 0 && (__builtin_mul_overflow(elements, bound, &elements) || elements > kMaxListedSize))
        refuse("{} may have more than {} elements", quote(port.name), kMaxListedSize);
    }
    if (!agrees)
      refuse("the max_shape of {} does not bound {}", quote(port.name), printable(type_text(port)));
    at_most(kMaxFormulaBytes, formula_bytes_, "bytes in all sizes that are names or formulas");
    if (port.row_axis && (*port.row_axis < 0 || *port.row_axis >= std::ssize(port.shape)))
      refuse("the row_axis of {} is no axis of {}", quote(port.name), printable(type_text(port)));
    if (port.stream &&
        (port.stream->axis < 0 || port.stream->axis >= std::ssize(port.shape) || port.stream->delay < 0))
      refuse("the stream of {} does not fit {}", quote(port.name), printable(type_text(port)));
    if (!port.features.empty() && column_count(port) != std::ssize(port.features))
      refuse("the features of {} are not one for each column of {}", quote(port.name),
             printable(type_text(port)));
    if (port.quantization && !std::in_range<int32_t>(port.quantization->zero_point))
      refuse("the zero point of {} does not fit in 32 bits", quote(port.name));
  }

  // Inputs that are made up, as for a benchmark, have their max_shape.
  void check_bounds(const Port& input, const std::vector<Dimension>& free) const {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&input.shape[axis]);
      const auto dim = name != nullptr ? std::ranges::find(free, *name, &Dimension::name) : free.end();
      if (dim != free.end() && input.max_shape[axis] > dim->max)
        refuse("the max_shape of {} is beyond the range of {}", quote(input.name), quote(dim->name));
    }
  }

  void check(const Target& target, const std::vector<Function>& functions) const {
    check_file_name("target", target.name);
    at_most(kMaxVariants, target.variants.size(), "variants of one target");
    for (const Variant& variant : target.variants)
      at_most(kMaxFeatures, variant.features.size(), "features of one variant");
    const Weights& weights = target.weights;
    check_sizes("the place of the weights", target.name,
                {weights.offset, weights.member_offset, weights.size});
    check_sizes("the code's size", target.name, {target.code_bytes});
    if (!std::ranges::equal(functions, target.functions, {}, &Function::name, &TargetFunction::name))
      refuse("the target {} does not list the package's functions", quote(target.name));
    for (const TargetFunction& needs : target.functions) {
      check_sizes("the memory", needs.name,
                  {needs.workspace_bytes, needs.scratch_bytes, needs.state_bytes, needs.stack_bytes,
                   needs.alignment});
    }
  }

  // The loader hands names out as C strings.
  void check_c_string(std::string_view name) const {
    if (name.find('\0') != std::string_view::npos) refuse("the name {} holds a NUL", quote(name));
  }

  void check_name(std::string_view what, std::string_view name) const {
    at_most(kMaxNameBytes, name.size(), fmt::format("bytes in the name of one {}", what));
    check_c_string(name);
    if (name.empty()) refuse("one {} has no name", what);
  }

  void check_file_name(std::string_view what, std::string_view name) const {
    check_name(what, name);
    if (!stays_inside(name) || name.find('/') != std::string_view::npos)
      refuse("no {} can be called {}, which is a path", what, quote(name));
  }

  template <class Item, class Name>
  void check_unique(std::string_view what, const std::vector<Item>& items, Name name_of) const {
    std::set<std::string_view> seen;
    for (const Item& item : items) {
      const std::string& name = std::invoke(name_of, item);
      if (!seen.insert(name).second) refuse("the {} {} is listed twice", what, quote(name));
    }
  }

  void check_sizes(std::string_view what, std::string_view name, std::initializer_list<int64_t> sizes) const {
    if (std::min(sizes) < 0) refuse("{} of {} is negative", what, quote(name));
    if (std::max(sizes) > kMaxListedSize)
      refuse("{} of {} is over {} bytes", what, quote(name), kMaxListedSize);
  }

  void at_most(size_t limit, size_t count, std::string_view what) const {
    if (count > limit) refuse("there are {} {}, and there may be {}", count, what, limit);
  }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... arguments) const {
    at_.fail(fmt::vformat(format, fmt::make_format_args(arguments...)));
  }

  const value::Cursor& at_;
  size_t parts_ = 0;
  size_t formula_bytes_ = 0;
  size_t formula_search_ = 0;
};

}  // namespace

void check_size(size_t bytes, std::string_view origin) {
  if (bytes > kMaxManifestBytes)
    fail("{} has a manifest of {} bytes, and one may have {}", origin, bytes, kMaxManifestBytes);
}

void check(const value::Cursor& at, const Manifest& manifest) { Checker(at).check(manifest); }
void check(const value::Cursor& at, const Descriptor& descriptor) { Checker(at).check(descriptor); }

}  // namespace mlpk::manifest
