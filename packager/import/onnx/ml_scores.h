// What the classifiers and regressors of ai.onnx.ml share: their input, score transforms and class labels.
#pragma once

#include "packager/import/onnx/context.h"

namespace mlpk::import {

// Input 0 as [rows, features] of a float type. A vector is one row.
Value feature_rows(Context& c, DType dtype = DType::F32);

// The values of an attribute, which must have that many.
template <class T>
std::vector<T> with_count(std::vector<T> values, size_t count, std::string_view attribute) {
  if (values.size() != count) fail("{} has {} values; expected {}", attribute, values.size(), count);
  return values;
}

// The values as an f32 constant. Fails, naming the attribute, if their count does not fit the shape.
Value float_table(Builder& b, std::string_view attribute, const std::vector<float>& values,
                  const Extents& shape);

// In the order of the numbers that TreeEnsemble has for them.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

Transform read_transform(Context& c);

// On each row of the scores.
Value transformed(Builder& b, Value scores, Transform transform);

// What a classifier's one score [rows, 1] says about the second of two classes.
enum class Evidence : uint8_t { Margin, Probability };

// The transformed scores of both classes.
Value two_class_scores(Builder& b, Value score, Evidence evidence, Transform transform);

// A classifier's labels, from classlabels_strings or the attribute that has them as integers.
class Classes {
 public:
  Classes(Context& c, std::string_view integer_attribute);

  int64_t count() const { return std::ssize(strings_) + std::ssize(integers_); }

  // The labels at these integer or bool positions, as a vector.
  Datum at(Builder& b, Value positions) const;

  // Each label as text.
  Labels names() const;

 private:
  Labels strings_;
  Ints integers_;
};

}  // namespace mlpk::import
