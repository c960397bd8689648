// What an import function sees of its node. Anything that does not fit is an Error, to which the scope
// adds the node's name.
#pragma once

#include <vector>

#include "packager/import/tflite/operators.h"
#include "packager/import/tflite/scope.h"

namespace mlpk::import::lite {

class Context {
 public:
  Context(Translation& translation, int subgraph, const tflite::Operator& node, std::vector<Datum> inputs);

  // Calls the node's import function, and gives the outputs.
  std::vector<Datum> run();

  Builder& builder() const { return translation_.builder; }
  Translation& translation() const { return translation_; }
  const tflite::Operator& node() const { return node_; }
  const tflite::Options& options() const { return node_.options; }
  int positive_option(std::string_view field, std::string_view what, int fallback = 0) const;

  // ---- Inputs
  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has(int index) const { return index < input_count() && node_.inputs[index] != tflite::kAbsent; }
  const std::vector<Datum>& data() const { return inputs_; }
  const tflite::TensorInfo& input_info(int index) const;

  Value input(int index) const;  // as stored
  Value input(int index, int rank) const;
  Value real(int index) const;  // dequantised if it is quantised, and f32 if it is f16
  // The same for the weights of a hybrid layer. Old converters label their signed bytes UINT8.
  Value real_weights(int index) const;

  // Whether the input is 8 or 16 bits with a scale.
  bool is_quantized(int index = 0) const;
  Affine affine(int index = 0) const;  // its only scale and zero point

  // Inputs that must be known at build time. Sizes may also be made from free dimensions.
  Tensor constant(int index) const;
  Ints ints(int index) const;
  Shape sizes(int index) const;
  Shape sizes(int index, size_t count) const;
  Dim size(int index) const { return sizes(index, 1)[0]; }
  int axis(int index, int rank) const;

  // ---- Outputs
  int output_count() const { return static_cast<int>(outputs_.size()); }
  const tflite::TensorInfo& output_info(int index = 0) const;
  DType output_dtype(int index = 0) const;
  Affine output_affine(int index = 0) const;

  // Floats are quantised or narrowed to what the output is.
  void output(Value value, int index = 0);
  void output(Datum datum, int index);

  // Replaces what a variable tensor among the inputs holds.
  void update_variable(int index, Value value) const;

  // Gives the node state of its own, which starts as zeros. `update` gets it, and gives that of the next
  // call.
  void remember(const ir::Type& type, const std::function<Value(Value)>& update) const;

 private:
  [[noreturn]] void refuse_unknown(int index) const;

  Translation& translation_;
  int subgraph_;
  const tflite::Operator& node_;
  std::vector<Datum> inputs_;
  std::vector<Datum> outputs_;
};

}  // namespace mlpk::import::lite
