#include "packager/import/onnx/ml_scores.h"

#include <numbers>

#include "packager/ops/math.h"

namespace mlpk::import {

namespace {

// Scores of zero stand for classes without votes, and stay zero.
Value softmax_of_nonzero(Builder& b, Value scores) {
  constexpr double kNegligible = 1e-7;
  const Value raised = b.unary(Fn::Exp, b.sub(scores, b.reduce(Reduction::Max, scores, {1})));
  const Value kept = b.select(b.gt(b.unary(Fn::Abs, scores), kNegligible), raised, 0.0);
  return b.div(kept, b.reduce(Reduction::Sum, kept, {1}));
}

// sqrt(2) * erfinv(2p - 1) by Winitzki's closed form, which is good to 0.2% and is what ONNX's reference
// uses.
Value probit(Builder& b, Value probability) {
  constexpr double kFit = 0.147;
  const Value x = b.sub(b.mul(probability, 2.0), 1.0);
  const Value log = b.unary(Fn::Log1p, b.unary(Fn::Neg, b.mul(x, x)));
  const Value middle = b.add(b.mul(log, 0.5), 2 / (std::numbers::pi * kFit));
  const Value squared = b.mul(middle, middle);
  const Value root = b.unary(Fn::Sqrt, b.sub(squared, b.div(log, kFit)));
  const Value magnitude = b.unary(Fn::Sqrt, b.mul(b.max(b.sub(root, middle), 0.0), 2.0));
  return b.mul(ops::sign(b, x), magnitude);
}

}  // namespace

Value feature_rows(Context& c, DType dtype) {
  Builder& b = c.builder();
  return b.cast(c.input(0).rank() == 1 ? b.unsqueeze(c.input(0), 0) : c.input(0, 2), dtype);
}

Value float_table(Builder& b, std::string_view attribute, const std::vector<float>& values,
                  const Extents& shape) {
  return b.constant(
      Tensor::from_bytes(DType::F32, shape, with_count(values, element_count(shape), attribute).data()));
}

Transform read_transform(Context& c) {
  return c.enum_attr<Transform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Value transformed(Builder& b, Value scores, Transform transform) {
  switch (transform) {
    case Transform::None: return scores;
    case Transform::Softmax: return b.softmax(scores, 1);
    case Transform::Logistic: return b.unary(Fn::Sigmoid, scores);
    case Transform::SoftmaxZero: return softmax_of_nonzero(b, scores);
    case Transform::Probit: return probit(b, scores);
  }
  bug("unknown transform");
}

Value two_class_scores(Builder& b, Value score, Evidence evidence, Transform transform) {
  if (transform != Transform::None && transform != Transform::Logistic) {
    fail("with one score for two classes, only the post_transform NONE or LOGISTIC has an agreed meaning");
  }
  const bool margin = evidence == Evidence::Margin || transform == Transform::Logistic;
  return transformed(b, b.concat({margin ? b.unary(Fn::Neg, score) : b.sub(1.0, score), score}, 1),
                     transform);
}

Classes::Classes(Context& c, std::string_view integer_attribute)
    : strings_(c.strings_attr("classlabels_strings", {})), integers_(c.ints_attr(integer_attribute, {})) {
  if (strings_.empty() == integers_.empty())
    fail("expected either classlabels_strings or {}", integer_attribute);
}

Datum Classes::at(Builder& b, Value positions) const {
  positions = b.cast(b.flatten(positions), DType::I64);
  return strings_.empty() ? Datum(b.take(b.ints(integers_), positions, 0))
                          : Datum::strings(positions, strings_);
}

Labels Classes::names() const {
  Labels names = strings_;
  for (const int64_t label : integers_) names.push_back(std::to_string(label));
  return names;
}

}  // namespace mlpk::import
