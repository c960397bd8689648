#include "packager/import/ports.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/import/translation.h"

namespace mlpk::import {
namespace {

// "f32[batch,?,3]"
std::string describe(const DeclaredInput& input) {
  const std::string dtype(input.is_text ? "string" : (input.dtype ? name(*input.dtype) : ""));
  if (!input.shape) return dtype + " of any shape";
  const std::string text = joined(*input.shape, ",", [](const DeclaredDim& dim) {
    return dim.size ? std::to_string(*dim.size) : printable(dim.name.empty() ? "?" : dim.name);
  });
  return fmt::format("{}[{}]", dtype, text);
}

// "--shape input=Nx3xN"
std::string shape_flag(const DeclaredInput& input) {
  const std::string text =
      joined(input.shape.value_or(std::vector<DeclaredDim>(2)), "x",
             [&](const DeclaredDim& dim) { return (dim.size ? std::to_string(*dim.size) : "N"); });
  return fmt::format("--shape {}={}", printable(input.name), text);
}

bool fits(const DeclaredInput& input, const std::vector<SizeRange>& sizes) {
  return !input.shape || std::ranges::equal(*input.shape, sizes, [](const DeclaredDim& dim, SizeRange range) {
    return !dim.size || range == SizeRange{*dim.size, *dim.size};
  });
}

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return lower_case(name).find(word) != std::string::npos; });
}

std::string ask_for(const DeclaredInput& input, size_t axis, const std::string& name) {
  if (name.empty())
    return fmt::format("set axis {} with {}, where N is a size or a range like 1..512", axis,
                       shape_flag(input));
  return fmt::format("set {0} with --dim {1}=N, or to a range with --dim {1}=MIN..MAX", quote(name),
                     printable(name));
}

// The sizes that --shape or --const gives for an input.
std::optional<std::vector<SizeRange>> given_sizes(const DeclaredInput& input, const Options& options) {
  if (options.shapes.contains(input.name)) return options.shapes.at(input.name);
  if (!options.constants.contains(input.name)) return std::nullopt;
  return mapped<SizeRange>(options.constants.at(input.name).shape(),
                           [](int64_t size) { return SizeRange{size, size}; });
}

// What all inputs and the options together say about the names of dimensions.
class DimNames {
 public:
  DimNames(const std::vector<DeclaredInput>& inputs, const Options& options)
      : options_(options), ranges_(options.dims) {
    for (const DeclaredInput& input : inputs) {
      learn_ranges(input);
      learn_places(input);
    }
  }

  const std::map<std::string, SizeRange>& ranges() const { return ranges_; }

  // By its name, or by standing first wherever it appears, in front of some other axis.
  bool is_batch(const std::string& name, size_t axis, size_t rank) const {
    if (name.empty()) return axis == 0 && rank > 1;
    if (name == options_.stream) return false;
    if (mentions(name, {"batch"})) return true;
    if (mentions(name, {"seq", "len", "time", "frame", "token", "step", "height", "width"})) return false;
    return leading_names_.contains(name) && !later_names_.contains(name);
  }

 private:
  // A size given for a named dimension of one input holds for that name in the others.
  void learn_ranges(const DeclaredInput& input) {
    const auto sizes = given_sizes(input, options_);
    if (!sizes || !input.shape || !fits(input, *sizes)) return;
    for (size_t axis = 0; axis < sizes->size(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      if (!name.empty()) ranges_.emplace(name, (*sizes)[axis]);
    }
  }

  void learn_places(const DeclaredInput& input) {
    if (!input.shape || input.shape->size() < 2) return;
    for (size_t axis = 0; axis < input.shape->size(); ++axis)
      (axis == 0 ? leading_names_ : later_names_).insert((*input.shape)[axis].name);
  }

  const Options& options_;
  std::map<std::string, SizeRange> ranges_;
  std::set<std::string> leading_names_;
  std::set<std::string> later_names_;
};

class Binder {
 public:
  Binder(TranslationBase& translation, const std::vector<DeclaredInput>& inputs)
      : translation_(translation),
        b_(translation.builder),
        options_(translation.options),
        names_(inputs, options_) {}

  void bind(const DeclaredInput& input, std::map<std::string, Value>& values) {
    if (!seen_.insert(input.name).second) fail("two inputs have the name {}", quote(input.name));
    if (!input.dtype) return;
    if (options_.constants.contains(input.name)) {
      values[input.name] = b_.constant(checked_constant(input), input.name);
    } else if (!input.has_default) {
      if (const std::optional<ir::Shape> shape = shape_of(input))
        values[input.name] = b_.input(input.name, {*input.dtype, *shape});
    }
  }

 private:
  Tensor checked_constant(const DeclaredInput& input) const {
    if (options_.shapes.contains(input.name)) {
      fail("input {} has both --const and --shape\n  the file gives its shape, so drop --shape",
           quote(input.name));
    }
    Tensor tensor = options_.constants.at(input.name);
    if (tensor.dtype() == input.dtype && input.is_text == (tensor.text() != nullptr)) {
      if (fits(input, given_sizes(input, options_).value_or(std::vector<SizeRange>()))) return tensor;
      // A single number is as often saved with one axis as with none.
      const size_t rank = input.shape ? input.shape->size() : 0;
      if (tensor.size() == 1 && fits(input, std::vector<SizeRange>(rank, {1, 1})))
        return tensor.reshaped(Extents(rank, 1));
    }
    fail("input {} is {}, but its --const file holds {}", quote(input.name), describe(input),
         mlpk::describe(tensor));
  }

  // None if it lacks only dimensions that an earlier input has asked for.
  std::optional<ir::Shape> shape_of(const DeclaredInput& input) {
    const auto sizes = given_sizes(input, options_);
    if (sizes && !fits(input, *sizes)) {
      const std::string text = joined(*sizes, "x", [&](const SizeRange range) { return to_string(range); });
      fail("input {} is {}, but --shape gives {}\n  only its free dimensions can be chosen: {}",
           quote(input.name), describe(input), text, shape_flag(input));
    }
    if (!sizes && !input.shape) {
      fail(
          "input {} has no shape in the model\n  set it with --shape {}=SIZES, as in 1x3x224x224 or 1x1..512",
          quote(input.name), printable(input.name));
    }
    const std::vector<DeclaredDim> dims =
        input.shape ? *input.shape : std::vector<DeclaredDim>(sizes->size());
    ir::Shape shape;
    std::string unset;
    bool is_whole = true;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].size) {
        shape.emplace_back(*dims[axis].size);
      } else if (is_probed(input, axis)) {
        if (!probed_) probed_ = new_dim("rows", options_.probed_range, "");
        shape.push_back(*probed_);
      } else if (sizes) {
        shape.push_back(given_dim(input, axis, dims[axis].name, (*sizes)[axis]));
      } else if (names_.ranges().contains(dims[axis].name)) {
        shape.push_back(named_dim(dims[axis].name));
      } else if (names_.is_batch(dims[axis].name, axis, dims.size())) {
        shape.push_back(default_batch(input, dims[axis].name));
      } else {
        is_whole = false;
        if (dims[axis].name.empty() || asked_.insert(dims[axis].name).second)
          unset += "\n  " + ask_for(input, axis, dims[axis].name);
      }
    }
    if (!unset.empty())
      fail("input {} is {}, and a free dimension has no size{}", quote(input.name), describe(input), unset);
    return is_whole ? std::optional(shape) : std::nullopt;
  }

  // So is an axis of the same name, as in [n,n].
  bool is_probed(const DeclaredInput& input, size_t axis) const {
    const auto probed = options_.probed_axes.find(input.name);
    if (probed == options_.probed_axes.end()) return false;
    const std::string name = input.shape ? (*input.shape)[axis].name : "";
    return std::cmp_equal(probed->second, axis) ||
           (!name.empty() && (*input.shape)[probed->second].name == name);
  }

  ir::Dim default_batch(const DeclaredInput& input, const std::string& name) {
    translation_.notes.push_back(
        name.empty() ? fmt::format("the free batch dimension of input {} is 1; set it with {}",
                                   quote(input.name), shape_flag(input))
                     : fmt::format("the free batch dimension {} is 1; set it with --dim {}=N or MIN..MAX",
                                   quote(name), printable(name)));
    return 1;
  }

  ir::Dim given_dim(const DeclaredInput& input, size_t axis, const std::string& name, SizeRange range) {
    if (!name.empty()) {
      const SizeRange named = names_.ranges().at(name);
      if (named == range) return named_dim(name);
      if (options_.dims.contains(name)) {
        fail("--shape gives {} for the dimension {} of input {}, but --dim gives {}", to_string(range),
             quote(name), quote(input.name), to_string(named));
      }
      // Exporters do give one name to sizes that differ.
      translation_.notes.push_back(fmt::format("the dimension {} is {} in input {}, and {} elsewhere",
                                               quote(name), to_string(range), quote(input.name),
                                               to_string(named)));
    }
    std::string own = fmt::format("{}_dim{}", input.name, axis);
    while (names_.ranges().contains(own)) own += "_";
    return new_dim(own, range, shape_flag(input));
  }

  ir::Dim named_dim(const std::string& name) {
    if (!named_dims_.contains(name)) {
      named_dims_[name] = new_dim(name, names_.ranges().at(name), fmt::format("--dim {}=N", printable(name)));
    }
    return named_dims_.at(name);
  }

  ir::Dim new_dim(const std::string& name, SizeRange range, std::string flag) {
    if (range.min < 0 || range.min > range.max)
      fail("the dimension {} cannot be {}", quote(name), to_string(range));
    translation_.symbol_flags[name] = std::move(flag);
    if (name == options_.stream) range = long_range(range);
    return b_.free_symbol(name, range.min, range.max);
  }

  TranslationBase& translation_;
  ir::Builder& b_;
  const Options& options_;
  DimNames names_;
  std::map<std::string, ir::Dim> named_dims_;
  std::optional<ir::Dim> probed_;
  std::set<std::string> asked_;
  std::set<std::string> seen_;
};

}  // namespace

std::map<std::string, Value> bind_inputs(TranslationBase& translation,
                                         const std::vector<DeclaredInput>& inputs) {
  if (translation.options.bind) return translation.options.bind(translation.builder, inputs);
  Binder binder(translation, inputs);
  std::map<std::string, Value> values;
  for (const DeclaredInput& input : inputs) translation.attempt([&] { binder.bind(input, values); });
  return values;
}

std::map<std::string, LikelyBatch> likely_batches(const std::vector<DeclaredInput>& inputs,
                                                  const Options& options) {
  const DimNames names(inputs, options);
  std::map<std::string, LikelyBatch> found;
  for (const DeclaredInput& input : inputs) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      const DeclaredDim& dim = (*input.shape)[axis];
      if (dim.size || !names.is_batch(dim.name, axis, input.shape->size())) continue;
      const bool is_default = !given_sizes(input, options) && !names.ranges().contains(dim.name);
      found.emplace(input.name, LikelyBatch{static_cast<int>(axis), is_default});
    }
  }
  return found;
}

void refuse_as_batch(const DeclaredInput& input, int axis, const std::string& node) {
  const std::string name = input.shape ? (*input.shape)[axis].name : "";
  fail(
      "input {} is {}, and a free dimension has no size\n  axis {} is no batch, since node {} combines the "
      "positions along it\n  {}",
      quote(input.name), describe(input), axis, quote(node), ask_for(input, axis, name));
}

}  // namespace mlpk::import
