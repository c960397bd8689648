#include "packager/import/onnx/context.h"

#include <algorithm>
#include <ranges>

#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/scope.h"
#include "packager/import/onnx/unknown.h"

namespace mlpk::import {
namespace {

bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }

// The first input that is a float of 16 bits or more.
Value first_float(const std::vector<Datum>& inputs) {
  for (const Datum& input : inputs) {
    if (input.value && is_float(input.value.dtype()) && info(input.value.dtype()).bits >= 16)
      return input.value;
  }
  return {};
}

bool was_narrowed(Value value) { return value.is<ir::Cast>() && value.as<ir::Cast>()->implicit; }

}  // namespace

Context::Context(Scope& scope, const onnx::Node& node, const Operator& row, int opset,
                 std::vector<Datum> inputs)
    : scope_(scope),
      node_(node),
      row_(row),
      opset_(opset),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()),
      read_(node.attributes.size()) {
  const Value first = first_float(inputs_);
  widens_ = row.halves == Halves::Widened || (row.halves == Halves::Moved && first && was_narrowed(first));
  if (widens_ && first && is_half(first.dtype())) half_ = first.dtype();
  if (row.halves == Halves::Moved && datum(0).holds_strings()) move_strings();
  // A hint about reusing buffers, which opset 6 dropped.
  if (node.domain.empty() && opset < 6) ignore_attr("consumed_inputs");
}

Translation& Context::translation() const { return scope_.translation(); }

Builder& Context::builder() const { return translation().builder; }

eval::Known& Context::known() const { return translation().known; }

void Context::note(const std::string& text) const {
  translation().notes.push_back(fmt::format("{}: {}", scope_.describe_node(node_), text));
  translation().budget.spend_on_bytes(translation().notes.back().size());
}

const Datum& Context::datum(int index) const {
  static const Datum kAbsent;
  return index >= 0 && index < input_count() ? inputs_[index] : kAbsent;
}

bool Context::has_input(int index) const { return datum(index).kind != Datum::Kind::Absent; }

ops::Text Context::text(int index) const {
  if (!datum(index).holds_strings())
    fail("input {} must hold strings, but is {}", index, describe(datum(index)));
  return text_of(builder(), datum(index));
}

void Context::move_strings() {
  std::vector<Datum*> strings;
  for (Datum& input : inputs_) {
    if (input.holds_strings()) strings.push_back(&input);
  }
  if (strings.empty()) return;
  const auto has_first_table = [&](const Datum* x) {
    return x->labels && strings[0]->labels && *x->labels == *strings[0]->labels;
  };
  if (!std::ranges::all_of(strings, has_first_table)) share_bytes(builder(), strings);
  moved_ = *strings[0];
}

Value Context::unwidened_input(int index) const {
  const Datum& given = datum(index);
  if (given.kind != Datum::Kind::Tensor && !(given.holds_strings() && moved_)) {
    fail("input {} must be a tensor of numbers, but is {}", index, describe(given));
  }
  return given.value;
}

void Context::require_same_kind(int index) const {
  if (has_input(index) && datum(index).kind != datum(0).kind)
    fail("input {} is {}, but input 0 is {}", index, describe(datum(index)), describe(datum(0)));
}

Value Context::input(int index) const {
  const Value value = unwidened_input(index);
  return widens_ && is_half(value.dtype()) ? builder().widen(value) : value;
}

Value Context::input(int index, int rank) const {
  const Value value = input(index);
  if (value.rank() != rank)
    fail("input {} must have rank {}, but is {}", index, rank, describe(datum(index)));
  return value;
}

Value Context::optional_input(int index) const { return has_input(index) ? input(index) : Value(); }

Values Context::inputs(int first) const {
  Values values;
  for (int index = first; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

std::string_view Context::known_name(int index) const {
  const auto known = std::ranges::find(row_.known, index, &KnownInput::index);
  // Rows of several versions share a function, which reads whatever inputs the node has.
  if (known == row_.known.end()) fail_unsupported("it has no input {} in opset {}", index, opset_);
  return known->name;
}

Tensor Context::constant(int index) const {
  const std::string_view name = known_name(index);
  const Value value = unwidened_input(index);
  const auto extents = ir::to_extents(value.shape());
  if (extents && element_count(*extents) == 0) return Tensor::zeros(value.dtype(), *extents);
  if (std::optional<Tensor> tensor = known().constant(value)) return std::move(*tensor);
  fail_unsupported("its input \"{}\" must be known at build time{}", name,
                   ways_to_know(translation(), value));
}

Ints Context::constant_ints(int index) const {
  const Tensor tensor = constant(index);
  check_list_length(tensor.size());
  return tensor.to_ints();
}

Tensor Context::constant_scalar(int index) const {
  Tensor tensor = constant(index);
  if (tensor.size() != 1) fail("input {} must have one element, but is {}", index, mlpk::describe(tensor));
  return tensor;
}

std::vector<Dim> Context::sizes_of(Value value, int index, Sign sign) const {
  const std::string_view name = known_name(index);
  if (auto sizes = translation().data_sizes.sizes(value, input_name(index), sign)) return std::move(*sizes);
  fail_unsupported("its input \"{}\" must be known at build time, or have a bound{}", name,
                   ways_to_bound(translation(), value, input_name(index)));
}

std::vector<Dim> Context::sizes(int index, Sign sign) const {
  const Value value = unwidened_input(index);
  if (known().is_constant(value) && (is_float(value.dtype()) || !eval::is_small(value.type())))
    return ir::to_shape(constant_ints(index));
  return sizes_of(is_float(value.dtype()) ? builder().cast(value, DType::I64) : value, index, sign);
}

Dim Context::size(int index) const {
  const std::vector<Dim> all = sizes(index);
  if (all.size() != 1) fail("input {} must have one element, but is {}", index, describe(datum(index)));
  return all[0];
}

bool Context::has_attr(std::string_view name) const {
  return contains(node_.attributes, name, &onnx::Attribute::name);
}

const onnx::Attribute* Context::find_attr(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &onnx::Attribute::name);
  if (found == node_.attributes.end()) return nullptr;
  read_[found - node_.attributes.begin()] = true;
  return &*found;
}

template <class T>
const T& Context::attr(std::string_view name, std::string_view kind) {
  const onnx::Attribute* attribute = find_attr(name);
  if (attribute == nullptr) fail("it lacks the attribute \"{}\"", name);
  const T* value = std::get_if<T>(&attribute->value);
  if (value == nullptr) fail("the attribute \"{}\" must be {}", name, kind);
  return *value;
}

void Context::ignore_attr(std::string_view name) { find_attr(name); }

int64_t Context::int_attr(std::string_view name, std::optional<int64_t> fallback) {
  return fallback && !has_attr(name) ? *fallback : attr<int64_t>(name, "an integer");
}

int64_t Context::positive_attr(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = int_attr(name, fallback);
  if (value < 1) fail("its {} must be positive, but is {}", name, value);
  return value;
}

int Context::axis_attr(std::string_view name, int64_t fallback, int rank) {
  return ir::normalize_axis(int_attr(name, fallback), rank);
}

float Context::float_attr(std::string_view name, std::optional<float> fallback) {
  return fallback && !has_attr(name) ? *fallback : attr<float>(name, "a float");
}

std::string Context::string_attr(std::string_view name, std::optional<std::string_view> fallback) {
  return fallback && !has_attr(name) ? std::string(*fallback) : attr<std::string>(name, "a string");
}

std::string Context::choice_attr(std::string_view name, std::initializer_list<std::string_view> choices) {
  std::string value = string_attr(name, *choices.begin());
  if (contains(choices, value)) return value;
  fail_unsupported("the attribute \"{}\" must be one of {}, but is {}", name, joined(choices, ", ", quote),
                   quote(value));
}

Ints Context::ints_attr(std::string_view name) { return attr<Ints>(name, "a list of integers"); }

Ints Context::counted_ints_attr(std::string_view name, size_t count, int64_t fallback) {
  Ints values = ints_attr(name, {});
  if (values.empty()) values.assign(count, fallback);
  if (values.size() != count)
    fail("the attribute \"{}\" needs {} values, but has {}", name, count, values.size());
  return values;
}

Ints Context::ints_attr(std::string_view name, Ints fallback) {
  return has_attr(name) ? ints_attr(name) : std::move(fallback);
}

std::vector<float> Context::floats_attr(std::string_view name) {
  return attr<std::vector<float>>(name, "a list of floats");
}

std::vector<float> Context::floats_attr(std::string_view name, std::vector<float> fallback) {
  return has_attr(name) ? floats_attr(name) : std::move(fallback);
}

std::vector<std::string> Context::strings_attr(std::string_view name) {
  return attr<std::vector<std::string>>(name, "a list of strings");
}

std::vector<std::string> Context::strings_attr(std::string_view name, std::vector<std::string> fallback) {
  return has_attr(name) ? strings_attr(name) : std::move(fallback);
}

DType Context::dtype_attr(std::string_view name, std::optional<DType> fallback) {
  if (fallback && !has_attr(name)) return *fallback;
  const int64_t number = int_attr(name);
  const std::optional<DType> dtype = dtype_from_number(number);
  if (dtype) return *dtype;
  fail_unsupported("the attribute \"{}\" asks for elements that are {}, which is not supported", name,
                   onnx::element_type_name(number));
}

Tensor Context::tensor_attr(std::string_view name) {
  const onnx::Literal& literal = literal_attr(name);
  if (literal.strings) fail("the attribute \"{}\" must hold numbers, but holds strings", name);
  return literal.tensor;
}

const onnx::Literal& Context::literal_attr(std::string_view name) {
  return attr<onnx::Literal>(name, "a tensor");
}

const onnx::Graph& Context::graph_attr(std::string_view name) {
  return *attr<std::shared_ptr<const onnx::Graph>>(name, "a graph");
}

bool Context::wants_output(int index) const {
  return index < output_count() && !node_.outputs[index].empty() && scope_.is_used(node_.outputs[index]);
}

void Context::output(int index, Datum datum) {
  if (datum.kind == Datum::Kind::Tensor && moved_) {
    const Value elements = datum.value;
    datum = *moved_;
    datum.value = elements;
  } else if (datum.kind == Datum::Kind::Tensor && half_ && datum.value.dtype() == DType::F32) {
    datum.value = builder().narrow(datum.value, *half_);
  }
  exact_output(index, std::move(datum));
}

void Context::exact_output(int index, Datum datum) {
  if (index < output_count()) outputs_[index] = std::move(datum);
}

std::vector<Datum> Context::finish() {
  std::vector<std::string> unread;
  for (size_t i = 0; i < read_.size(); ++i) {
    if (!read_[i]) unread.push_back(node_.attributes[i].name);
  }
  if (!unread.empty())
    fail_unsupported("no attribute {} is supported for it in opset {}", joined(unread, " or ", quote),
                     opset_);
  for (int index = 0; index < output_count(); ++index) {
    if (wants_output(index) && outputs_[index].kind == Datum::Kind::Absent) {
      fail_unsupported("its output {}, {}, is not supported", index, quote(node_.outputs[index]));
    }
  }
  return std::move(outputs_);
}

Axes normalize_axes(const Ints& axes, int rank) {
  Axes normalized;
  std::vector<bool> is_named(rank);
  for (const int64_t given : axes) {
    const int axis = ir::normalize_axis(given, rank);
    if (is_named[axis]) fail("it names axis {} twice", axis);
    is_named[axis] = true;
    normalized.push_back(axis);
  }
  return normalized;
}

bool is_known_as(const Context& c, Value value, double number) {
  const std::optional<Tensor> known = c.known().constant(value);
  const auto is_number = [&](int64_t i) { return known->as_double(i) == number; };
  return known && std::ranges::all_of(std::views::iota(int64_t{0}, known->size()), is_number);
}

std::optional<Ints> read_axes(Context& c, int index, int input_since) {
  if (c.opset() < input_since) return c.has_attr("axes") ? std::optional(c.ints_attr("axes")) : std::nullopt;
  return c.has_input(index) ? std::optional(c.constant_ints(index)) : std::nullopt;
}

}  // namespace mlpk::import
