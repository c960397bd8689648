// The tables of ONNX operators. A family is one file with import functions and a table of rows:
//
//   std::vector<Operator> reshaping_operators() {
//     return {
//         Operator("Reshape", reshape).known_inputs({{1, "shape"}}),
//         Operator("Gelu", gelu).since(20),
//         Operator("Gelu", gelu).in(kMicrosoftDomain),
//     };
//   }
//
// docs/operators.md is generated from these tables.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace mlpk::import {

class Context;

constexpr std::string_view kDefaultDomain{};
constexpr std::string_view kMlDomain = "ai.onnx.ml";
constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
constexpr std::string_view kTrainingDomain = "ai.onnx.preview.training";
constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// The newest version of a domain whose meaning is known here, or 0 for an unknown domain.
int newest_opset(std::string_view domain);

// What an operator sees of f16 and bf16 inputs.
enum class Halves : uint8_t {
  Widened,  // f32; if the first float input is one, its f32 results are narrowed to that type
  Moved,    // it only moves elements, strings too: Widened if the first input was computed in f32, else Kept
  Kept,     // the types that the model has: the operator is type-sensitive
};

struct KnownInput {
  int index = 0;
  std::string_view name;  // the specification's
};

struct Operator {
  using Import = void (*)(Context&);
  Operator(std::string_view op_type, Import function) : name(op_type), import(function) {}

  Operator in(std::string_view other_domain) const { return with(&Operator::domain, other_domain); }
  Operator since(int opset) const { return with(&Operator::first_opset, opset); }
  Operator until(int opset) const { return with(&Operator::last_opset, opset); }
  // Inputs whose values must be known at build time, because they decide a shape.
  Operator known_inputs(const std::vector<KnownInput>& inputs) const {
    return with(&Operator::known, inputs);
  }
  Operator moves() const { return with(&Operator::halves, Halves::Moved); }
  Operator type_sensitive() const { return with(&Operator::halves, Halves::Kept); }
  // For the docs: what is refused.
  Operator limit(std::string_view text) const { return with(&Operator::limits, text); }

  std::string_view name;
  Import import;
  std::string_view domain = kDefaultDomain;
  int first_opset = 1;
  int last_opset = 0;  // inclusive; 0 is the domain's newest
  std::vector<KnownInput> known;
  Halves halves = Halves::Widened;
  std::string_view limits;

 private:
  template <class T>
  Operator with(T Operator::* column, const T& value) const {
    Operator row = *this;
    row.*column = value;
    return row;
  }
};

struct Family {
  std::string_view title;
  std::vector<Operator> operators;
};

const std::vector<Family>& families();

// The table of each. families() gives their titles and order.
std::vector<Operator> arithmetic_operators();
std::vector<Operator> activation_operators();
std::vector<Operator> cast_operators();
std::vector<Operator> generator_operators();
std::vector<Operator> random_operators();
std::vector<Operator> reshaping_operators();
std::vector<Operator> slicing_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> linear_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> branch_operators();
std::vector<Operator> loop_operators();
std::vector<Operator> scan_operators();
std::vector<Operator> sequence_operators();
std::vector<Operator> resizing_operators();
std::vector<Operator> sampling_operators();
std::vector<Operator> algebra_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> packing_operators();
std::vector<Operator> string_operators();
std::vector<Operator> selection_operators();
std::vector<Operator> ngram_operators();
std::vector<Operator> training_operators();
std::vector<Operator> tree_operators();
std::vector<Operator> linear_model_operators();
std::vector<Operator> feature_operators();
std::vector<Operator> microsoft_attention_operators();
std::vector<Operator> microsoft_fused_operators();
std::vector<Operator> microsoft_quantized_operators();
std::vector<Operator> microsoft_block_operators();

// All rows with this name, whatever their versions.
std::vector<const Operator*> find_operators(std::string_view domain, std::string_view name);

// Operators of the default domain that a package cannot hold.
struct RefusedOperator {
  std::string_view name;
  std::string_view reason;
  std::string_view way_out;
};
constexpr RefusedOperator kRefusedOperators[] = {
    {"ImageDecoder", "it decodes an image file, which has no bound on its size",
     "decode the image before the call"},
};

}  // namespace mlpk::import
