// The fused layers that ONNX Runtime's optimisers write. Each is decomposed: the compiler fuses.
#include "packager/import/onnx/linear.h"
#include "packager/import/onnx/named_activation.h"
#include "packager/import/onnx/quantization.h"
#include "packager/ops/math.h"

namespace mlpk::import {

namespace {

Value plus_input(Context& c, Value x, int index) {
  return c.has_input(index) ? c.builder().add(x, c.input(index)) : x;
}

// ---- Activations

void gelu_with_bias(Context& c) { c.output(ops::gelu(c.builder(), plus_input(c, c.input(0), 1))); }

void fast_gelu(Context& c) { c.output(ops::gelu_tanh(c.builder(), plus_input(c, c.input(0), 1))); }

void quick_gelu(Context& c) { c.output(ops::swish(c.builder(), c.input(0), c.float_attr("alpha", 1.702F))); }

// ---- Normalisation

constexpr float kBertEpsilon = 1e-12F;

Value normalized(Context& c, Value x, bool center, Value scale, Value shift) {
  Builder& b = c.builder();
  const Value y = b.mul(b.normalize(x, center, c.float_attr("epsilon", kBertEpsilon)), scale);
  return shift ? b.add(y, shift) : y;
}

// Without centring there is no shift, and the bias takes its place among the inputs.
template <bool Center>
void skip_layer_normalization(Context& c) {
  const Value sum = plus_input(c, c.builder().add(c.input(0), c.input(1)), Center ? 4 : 3);
  c.output(0, normalized(c, sum, Center, c.input(2, 1), Center ? c.optional_input(3) : Value()));
  c.output(3, sum);
}

// `real` turns what was read from the table at an input's position into floats.
void embed_and_normalize(Context& c, Value positions, const std::function<Value(Value, int)>& real) {
  Builder& b = c.builder();
  const Value words = c.input(0, 2);
  const auto embedded = [&](int table, Value ids) { return real(b.take(c.input(table, 2), ids, 0), table); };
  Value sum = embedded(2, words);
  sum = b.add(sum, embedded(3, positions ? positions : b.iota(words.dim(1))));
  if (c.has_input(1)) sum = b.add(sum, embedded(4, c.input(1, 2)));
  const Value scale = real(c.input(5, 1), 5);
  c.output(0, normalized(c, sum, true, scale, real(c.input(6, 1), 6)));
  c.ignore_attr("mask_index_type");  // only says whether the second output exists
  c.output(1, c.has_input(7)
                  ? b.reduce(Reduction::Sum, b.cast(b.eq(c.input(7, 2), 1.0), DType::I32), {1}, false)
                  : b.full(DType::I32, {words.dim(0)}, 0));
  c.output(2, sum);
}

void embed_layer_normalization(Context& c) {
  embed_and_normalize(c, c.optional_input(8), [](Value x, int /*table*/) { return x; });
}

void quantized_embed_layer_normalization(Context& c) {
  // The five tables' scales, and then their zero points, follow the mask.
  embed_and_normalize(c, {}, [&](Value x, int table) {
    return ops::dequantize(c.builder(), x, tensor_quantization(c, table + 6, table + 11));
  });
}

// ---- Products

void fused_matmul(Context& c) {
  Builder& b = c.builder();
  const auto operand = [&](int index, std::string_view batch_flag, std::string_view flag) {
    Value x = c.input(index);
    if (c.flag_attr(batch_flag) && x.rank() > 2) x = b.move_axis(x, 0, -2);
    return c.flag_attr(flag) && x.rank() > 1 ? b.move_axis(x, -1, -2) : x;
  };
  const Value left = operand(0, "transBatchA", "transA");
  c.output(scaled(b, b.matmul(left, operand(1, "transBatchB", "transB")), c.float_attr("alpha", 1)));
}

Value activated(Context& c, Value x, ActivationParameters parameters) {
  const std::string name = c.string_attr("activation", "");
  return name.empty() ? x : named_activation(c.builder(), name, parameters)(x);
}

void fused_gemm(Context& c) {
  const Value y = general_product(c);
  ActivationParameters parameters;
  if (c.has_attr("activation_alpha")) parameters.alphas = {c.float_attr("activation_alpha")};
  if (c.has_attr("activation_beta")) parameters.betas = {c.float_attr("activation_beta")};
  c.output(activated(c, y, parameters));
}

void fused_conv(Context& c) {
  Builder& b = c.builder();
  const Value biased = plus_input(c, convolve_channels_last(c, c.input(0), c.input(1)), 2);
  const std::vector<float> listed = c.floats_attr("activation_params", {});
  ActivationParameters parameters;
  if (!listed.empty()) parameters.alphas = {listed[0]};
  if (listed.size() > 1) parameters.betas = {listed[1]};
  c.output(activated(c, plus_input(c, ops::to_channels_first(b, biased), 3), parameters));
}

}  // namespace

std::vector<Operator> microsoft_fused_operators() {
  constexpr std::string_view kNoStatistics = "No outputs of statistics for training";
  return {
      Operator("Gelu", gelu_with_bias).in(kMicrosoftDomain),
      Operator("BiasGelu", gelu_with_bias).in(kMicrosoftDomain),
      Operator("FastGelu", fast_gelu).in(kMicrosoftDomain),
      Operator("QuickGelu", quick_gelu).in(kMicrosoftDomain),
      Operator("EmbedLayerNormalization", embed_layer_normalization).in(kMicrosoftDomain),
      Operator("QEmbedLayerNormalization", quantized_embed_layer_normalization).in(kMicrosoftDomain),
      Operator("SkipLayerNormalization", skip_layer_normalization<true>)
          .in(kMicrosoftDomain)
          .limit(kNoStatistics),
      Operator("SkipSimplifiedLayerNormalization", skip_layer_normalization<false>)
          .in(kMicrosoftDomain)
          .limit(kNoStatistics),
      Operator("FusedMatMul", fused_matmul).in(kMicrosoftDomain),
      Operator("TransposeMatMul", fused_matmul).in(kMicrosoftDomain),
      Operator("FusedGemm", fused_gemm).in(kMicrosoftDomain),
      Operator("FusedConv", fused_conv).in(kMicrosoftDomain),
  };
}

}  // namespace mlpk::import
