#include "packager/import/tflite/context.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "packager/import/tflite/quantized.h"
#include "packager/import/tflite/variables.h"

namespace mlpk::import::lite {
namespace {

Affine only_affine(const tflite::TensorInfo& tensor) {
  const tflite::Quantization& quantization = tensor.quantization;
  if (quantization.scales.size() != 1) {
    fail("tensor {} must have one scale, but has {}", quote(tensor.name), quantization.scales.size());
  }
  return {quantization.scales[0], static_cast<int32_t>(quantization.zero_points[0])};
}

}  // namespace

Context::Context(Translation& translation, int subgraph, const tflite::Operator& node,
                 std::vector<Datum> inputs)
    : translation_(translation),
      subgraph_(subgraph),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()) {}

std::vector<Datum> Context::run() {
  find_operator(node_)->import(*this);
  for (int i = 0; i < output_count(); ++i) {
    if (!outputs_[i].value && outputs_[i].variable.empty())
      fail("it has {} outputs; expected {}", output_count(), i);
  }
  return outputs_;
}

int Context::positive_option(std::string_view field, std::string_view what, int fallback) const {
  const int value = options().integer(field, fallback);
  if (value < 1) fail("its {} must be positive, but is {}", what, value);
  return value;
}

const tflite::TensorInfo& Context::input_info(int index) const {
  if (!has(index)) fail("it lacks input {}", index);
  return translation_.model.subgraphs[subgraph_].tensors[node_.inputs[index]];
}

Value Context::input(int index) const {
  const tflite::TensorInfo& tensor = input_info(index);
  if (!inputs_[index].value) fail("its input {} is a resource, not a tensor", quote(tensor.name));
  return inputs_[index].value;
}

Value Context::input(int index, int rank) const {
  const Value value = input(index);
  if (value.rank() != rank) {
    fail("its input {} must have {} axes, but is {}", quote(input_info(index).name), rank,
         to_string(value.type()));
  }
  return value;
}

Value Context::real(int index) const {
  const tflite::Quantization& quantization = input_info(index).quantization;
  if (!quantization.scales.empty()) return dequantize(builder(), input(index), quantization);
  return builder().widen(input(index));
}

Value Context::real_weights(int index) const {
  const tflite::TensorInfo& tensor = input_info(index);
  if (tensor.type != tflite::kUint8 || tensor.quantization.scales.empty()) return real(index);
  if (std::ranges::any_of(tensor.quantization.zero_points, std::identity())) {
    fail(
        "its weights {} are uint8 with a zero point, beside float activations, where uint8 stands for signed "
        "bytes\n  convert the model again with int8 weights",
        quote(tensor.name));
  }
  return dequantize(builder(), builder().bitcast(input(index), DType::I8), tensor.quantization);
}

bool Context::is_quantized(int index) const {
  const DType dtype = input(index).dtype();
  return is_integer(dtype) && byte_size(dtype) <= 2 && !input_info(index).quantization.scales.empty();
}

Affine Context::affine(int index) const { return only_affine(input_info(index)); }

void Context::refuse_unknown(int index) const {
  if (translation_.known.met_limit()) {
    fail(
        "its input {} must be known at build time, but the model passes the limits on folding "
        "(docs/limits.md)",
        quote(input_info(index).name));
  }
  fail(
      "its input {} must be known at build time, but depends on the model's inputs\n  bind those with "
      "--const "
      "INPUT=FILE, or convert the model with fixed shapes",
      quote(input_info(index).name));
}

Tensor Context::constant(int index) const {
  std::optional<Tensor> tensor = translation_.known.constant(input(index));
  if (!tensor) refuse_unknown(index);
  return *std::move(tensor);
}

Ints Context::ints(int index) const {
  const Tensor tensor = constant(index);
  check_list_length(tensor.size());
  return tensor.to_ints();
}

Shape Context::sizes(int index) const {
  if (!is_integer(input(index).dtype()))
    fail("its input {} must hold integers", quote(input_info(index).name));
  if (translation_.known.constant(input(index))) return ir::to_shape(ints(index));
  const std::string& name = input_info(index).name;
  std::optional<Shape> sizes = translation_.data_sizes.sizes(input(index), name, Sign::Any);
  if (!sizes && !input(index).is<ir::Parameter>())
    fail("its input {} has no bound{}", quote(name), DataSizes::ask_for_bound(name));
  if (!sizes) refuse_unknown(index);
  return *std::move(sizes);
}

Shape Context::sizes(int index, size_t count) const {
  Shape values = sizes(index);
  if (values.size() != count) {
    fail("its input {} must have {} elements, but has {}", quote(input_info(index).name), count,
         values.size());
  }
  return values;
}

int Context::axis(int index, int rank) const {
  const std::optional<int64_t> value = size(index).constant();
  if (!value) refuse_unknown(index);
  return ir::normalize_axis(*value, rank);
}

const tflite::TensorInfo& Context::output_info(int index) const {
  if (index >= output_count()) fail("it lacks output {}", index);
  return translation_.model.subgraphs[subgraph_].tensors[node_.outputs[index]];
}

DType Context::output_dtype(int index) const {
  const tflite::TensorInfo& tensor = output_info(index);
  if (tensor.type == tflite::kComplex64) return DType::F32;
  const std::optional<DType> dtype = tflite::element_dtype(tensor.type);
  if (!dtype) fail("its output {} must hold numbers", quote(tensor.name));
  return *dtype;
}

Affine Context::output_affine(int index) const {
  const Affine affine = only_affine(output_info(index));
  if (byte_size(output_dtype(index)) > 4) fail("a quantised output cannot be {}", name(output_dtype(index)));
  return affine;
}

void Context::output(Value value, int index) {
  const tflite::TensorInfo& tensor = output_info(index);
  const DType dtype = output_dtype(index);
  if (value.dtype() == DType::F32 && !tensor.quantization.scales.empty()) {
    value = quantize(builder(), value, tensor.quantization, dtype);
  } else if (value.dtype() == DType::F32 && is_storage_only(dtype)) {
    value = builder().narrow(value, dtype);
  }
  if (value.dtype() != dtype) {
    fail("its output {} is declared as {}, but its inputs give {}", quote(tensor.name), name(dtype),
         to_string(value.type()));
  }
  // These are held in whole bytes. Real numbers saturate at their own range, and bare integers wrap.
  if (const int bits = tflite::packed_bits(tensor.type); bits != 0) {
    Builder& b = builder();
    const double low = is_signed(dtype) ? -(1 << (bits - 1)) : 0;
    value = tensor.quantization.scales.empty()
                ? b.apply(Fn::Shr, {b.apply(Fn::Shl, {value, 8.0 - bits}), 8.0 - bits})
                : b.clamp(value, low, low + (1 << bits) - 1);
  }
  outputs_[index] = {value};
}

void Context::output(Datum datum, int index) {
  if (datum.value) return output(datum.value, index);
  if (output_info(index).type != tflite::kResource) fail("its output {} must be a resource", index);
  outputs_[index] = std::move(datum);
}

void Context::remember(const ir::Type& type, const std::function<Value(Value)>& update) const {
  if (builder().region_number() != 0)
    fail("it keeps state, which is not supported within a branch or a loop");
  const std::string name =
      fmt::format("{} (memory {})", builder().origin(), builder().graph().signature.inputs.size());
  const Value next = update(builder().input(name, type));
  translation_.memories.emplace_back(name, next);
}

void Context::update_variable(int index, Value value) const {
  if (!input_info(index).is_variable)
    fail("its input {} must be a variable tensor", quote(input_info(index).name));
  if (is_float(value.dtype()) != is_float(input(index).dtype())) {
    fail("its state {} is {}, but its input gives {}", quote(input_info(index).name),
         name(input(index).dtype()), name(value.dtype()));
  }
  translation_.variables[variable_name(translation_.model, subgraph_, node_.inputs[index])] =
      builder().reshape(builder().cast(value, input(index).dtype()), input(index).shape());
}

}  // namespace mlpk::import::lite
