// What an operator's import function sees of its node.
//
// A function refuses its node with fail("..."), and the importer adds the node's name and operator. It
// must read every attribute that the node has: one that nothing read refuses the node too.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/model.h"
#include "packager/import/onnx/datum.h"
#include "packager/import/onnx/operators.h"
#include "packager/import/translation.h"

namespace mlpk::import {

class Scope;
struct Translation;

class Context {
 public:
  Context(Scope& scope, const onnx::Node& node, const Operator& row, int opset, std::vector<Datum> inputs);

  Translation& translation() const;
  Builder& builder() const;
  eval::Known& known() const;
  int opset() const { return opset_; }  // the model's version of this operator's domain
  std::string_view op_type() const { return node_.op_type; }
  void note(const std::string& text) const;  // tells the user of a choice made for them

  // ---- Inputs. Half-precision floats arrive as f32 unless the row says otherwise: see Halves.
  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const;
  // Also false for an empty tensor, which stands for none in older opsets.
  bool has_elements(int index) const { return has_input(index) && input(index).type().size() != 0; }
  const std::string& input_name(int index) const { return node_.inputs.at(index); }
  Value input(int index) const;            // fails if it is left out or is no tensor of numbers
  Value input(int index, int rank) const;  // also fails on any other rank
  Value optional_input(int index) const;   // an absent Value if it is left out
  Values inputs(int first = 0) const;
  ops::Text text(int index) const;  // fails unless it holds strings
  // Lets input() give the strings among the inputs as integers, and output() take such integers for strings.
  void move_strings();
  // For an input whose elements join those of input 0. Fails unless both hold strings, or both numbers.
  void require_same_kind(int index) const;
  const Datum& datum(int index) const;  // as the model has it: never widened, and of any kind

  // ---- Inputs that must be known at build time, which the row must list with known_inputs(). These fail
  // naming the --const that would help. To use an input's value only if it is known, ask known().
  Tensor constant(int index) const;
  Ints constant_ints(int index) const;
  Tensor constant_scalar(int index) const;  // with one element
  int64_t constant_int(int index) const { return constant_scalar(index).as_int(0); }
  // These may depend on free dimensions, and on data if its producers or --bound give it a bound.
  std::vector<Dim> sizes(int index, Sign sign = Sign::NotNegative) const;
  std::vector<Dim> sizes_of(Value value, int index,
                            Sign sign = Sign::NotNegative) const;  // made from that input
  Dim size(int index) const;                                       // of a tensor with one element

  // ---- Attributes. Those without a fallback fail if the node lacks them.
  bool has_attr(std::string_view name) const;  // does not count as reading
  int64_t int_attr(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  int64_t positive_attr(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  bool flag_attr(std::string_view name, bool fallback = false) { return int_attr(name, fallback) != 0; }
  int axis_attr(std::string_view name, int64_t fallback, int rank);  // in [0, rank)
  float float_attr(std::string_view name, std::optional<float> fallback = std::nullopt);
  std::string string_attr(std::string_view name, std::optional<std::string_view> fallback = std::nullopt);
  // One of `choices`, of which the first is the default.
  std::string choice_attr(std::string_view name, std::initializer_list<std::string_view> choices);
  // The same, as the enumerator that has the choice's position.
  template <class Enum>
  Enum enum_attr(std::string_view name, std::initializer_list<std::string_view> choices) {
    return static_cast<Enum>(std::ranges::find(choices, choice_attr(name, choices)) - choices.begin());
  }
  Ints ints_attr(std::string_view name);
  Ints ints_attr(std::string_view name, Ints fallback);
  // `count` of them. Where there are none, each is `fallback`.
  Ints counted_ints_attr(std::string_view name, size_t count, int64_t fallback);
  std::vector<float> floats_attr(std::string_view name);
  std::vector<float> floats_attr(std::string_view name, std::vector<float> fallback);
  std::vector<std::string> strings_attr(std::string_view name);
  std::vector<std::string> strings_attr(std::string_view name, std::vector<std::string> fallback);
  DType dtype_attr(std::string_view name, std::optional<DType> fallback = std::nullopt);
  Tensor tensor_attr(std::string_view name);                 // of numbers
  const onnx::Literal& literal_attr(std::string_view name);  // of numbers or strings
  const onnx::Graph& graph_attr(std::string_view name);
  // For an attribute that cannot change the result. Say why at the call.
  void ignore_attr(std::string_view name);

  // ---- Outputs. Each that the model uses must be set; setting any other does nothing.
  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool wants_output(int index) const;
  const std::string& output_name(int index) const { return node_.outputs.at(index); }
  void output(Datum datum) { output(0, std::move(datum)); }
  void output(int index, Datum datum);        // f32 is narrowed to the type that inputs were widened from
  void exact_output(int index, Datum datum);  // never narrowed

  Scope& scope() const { return scope_; }  // for control flow

  // For the importer: checks the attributes, and gives the outputs.
  std::vector<Datum> finish();

 private:
  const onnx::Attribute* find_attr(std::string_view name);
  template <class T>
  const T& attr(std::string_view name, std::string_view kind);
  std::string_view known_name(int index) const;  // the row's, which must list this input
  Value unwidened_input(int index) const;

  Scope& scope_;
  const onnx::Node& node_;
  const Operator& row_;
  int opset_;
  std::vector<Datum> inputs_;
  std::vector<Datum> outputs_;
  std::vector<bool> read_;      // by attribute
  std::optional<Datum> moved_;  // one of the inputs whose strings are being moved, which all have its table
  bool widens_ = false;
  std::optional<DType> half_;  // what inputs are widened from
};

// Each in [0, rank), in the order given. Fails on an axis that is given twice.
Axes normalize_axes(const Ints& axes, int rank);

// Whether the value is known at build time, and each element is this number.
bool is_known_as(const Context& c, Value value, double number);

// The attribute "axes" before opset `input_since`, and then input `index`. Absent if the node has none.
std::optional<Ints> read_axes(Context& c, int index, int input_since);

}  // namespace mlpk::import
