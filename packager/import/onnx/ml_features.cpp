// The operators that prepare a classical model's features, and label its results.
#include <cmath>

#include "packager/import/onnx/ml_scores.h"
#include "packager/ops/lookup.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"

namespace mlpk::import {

namespace {

// ---- Numbers

// One value for all features, or one for each.
Value per_feature(Builder& b, Value table, Value x) {
  if (table.dim(0) == 1) return b.reshape(table, {});
  b.require_eq(table.dim(0), b.with_rank(x, std::max(x.rank(), 1)).dim(-1),
               "the numbers of values and features");
  return table;
}

Tensor float_vector(const std::vector<float>& values) {
  return Tensor::from_bytes(DType::F32, {std::ssize(values)}, values.data());
}

Tensor int_vector(const Ints& values) { return Tensor::from_ints(DType::I64, {std::ssize(values)}, values); }

void scaler(Context& c) {
  Builder& b = c.builder();
  const Value x = b.cast(c.input(0), c.input(0).dtype() == DType::F64 ? DType::F64 : DType::F32);
  const auto table = [&](std::string_view attribute, float fallback) {
    return per_feature(b, b.cast(b.constant(float_vector(c.floats_attr(attribute, {fallback}))), x.dtype()),
                       x);
  };
  const Value centered = b.sub(x, table("offset", 0));
  c.output(b.cast(b.mul(centered, table("scale", 1)), DType::F32));
}

void normalizer(Context& c) {
  Builder& b = c.builder();
  const Value x = feature_rows(c);
  const std::string kind = c.choice_attr("norm", {"MAX", "L1", "L2"});
  Value norm;
  if (kind == "MAX") norm = b.reduce(Reduction::Max, x, {1});
  if (kind == "L1") norm = b.reduce(Reduction::Sum, b.unary(Fn::Abs, x), {1});
  if (kind == "L2") norm = b.unary(Fn::Sqrt, b.reduce(Reduction::Sum, b.mul(x, x), {1}));
  c.output(b.reshape(b.div(x, b.select(b.eq(norm, 0.0), 1.0, norm)), c.input(0).shape()));
}

void binarizer(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const Value real = is_float(x.dtype()) ? x : b.cast(x, DType::F64);
  c.output(b.cast(b.gt(real, c.float_attr("threshold", 0)), x.dtype()));
}

void imputer(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const float missing_float = c.float_attr("replaced_value_float", 0);
  const int64_t missing_int = c.int_attr("replaced_value_int64", 0);
  Value missing;
  Value imputed;
  if (is_float(x.dtype())) {
    missing = std::isnan(missing_float) ? ops::is_nan(b, x) : b.eq(x, missing_float);
    imputed = b.constant(float_vector(c.floats_attr("imputed_value_floats")));
  } else {
    const Value wide = b.cast(x, DType::I64);
    missing = b.eq(wide, b.size(missing_int));
    imputed = b.ints(c.ints_attr("imputed_value_int64s"));
  }
  c.output(b.select(missing, per_feature(b, b.cast(imputed, x.dtype()), x), x));
}

// ---- Columns

void array_feature_extractor(Context& c) {
  Builder& b = c.builder();
  Datum result = c.datum(0).holds_strings() ? c.datum(0) : Datum(c.input(0));
  const Value rows = b.with_rank(result.value, std::max(result.value.rank(), 2));
  result.value = b.take(rows, b.flatten(c.input(1)), -1);
  c.output(result);
}

void feature_vectorizer(Context& c) {
  Builder& b = c.builder();
  const Ints widths = c.ints_attr("inputdimensions");
  if (std::ssize(widths) != c.input_count()) {
    fail("inputdimensions has {} values for {} inputs", widths.size(), c.input_count());
  }
  Values parts;
  for (int i = 0; i < c.input_count(); ++i) {
    const Value x = b.with_rank(b.cast(c.input(i), DType::F32), std::max(c.input(i).rank(), 2));
    const Value rows = ops::flatten_from(b, x, 1);
    parts.push_back(b.pad(rows, {0, 0}, {0, widths[i] - rows.dim(1)}, 0.0));
  }
  c.output(b.concat(parts, 1));
}

void zip_map(Context& c) {
  const Classes classes(c, "classlabels_int64s");
  const Value rows = feature_rows(c);
  c.builder().require_eq(rows.dim(1), classes.count(), "the numbers of scores and class labels");
  c.output(Datum::maps(rows, classes.names()));
}

// ---- Categories. A list of keys or values is a Literal: numbers, or positions in a table of strings.

using onnx::Literal;

Literal string_list(Labels strings) {
  Ints positions;
  for (int64_t i = 0; i < std::ssize(strings); ++i) positions.push_back(i);
  return {int_vector(positions), std::move(strings)};
}

Labels spelled_out(const Literal& list) {
  return mapped<std::string>(list.tensor.to_ints(), [&](int64_t at) { return list.strings.value().at(at); });
}

// For each element of input 0, its position among the keys, or else their count.
Value key_positions(Context& c, const Literal& keys) {
  Builder& b = c.builder();
  const Datum& x = c.datum(0);
  if (keys.strings.has_value() != x.holds_strings()) {
    fail("the keys are {}, but the input is {}", keys.strings ? "strings" : "numbers", describe(x));
  }
  if (!keys.strings) {
    return ops::find_key(b, b.cast(c.input(0), keys.tensor.dtype()),
                         keys.tensor.reshaped({keys.tensor.size()}));
  }
  return string_positions(b, x, spelled_out(keys));
}

// `fallback` has one element, for inputs that are no key.
void map_keys(Context& c, const Literal& keys, const Literal& values, const Literal& fallback) {
  Builder& b = c.builder();
  if (keys.tensor.size() != values.tensor.size()) {
    fail("found {} keys and {} values; expected as many", keys.tensor.size(), values.tensor.size());
  }
  if (fallback.tensor.size() != 1 || fallback.strings.has_value() != values.strings.has_value()) {
    fail("the default must be one element of the values' type");
  }
  const Value positions = key_positions(c, keys);
  if (values.strings) {
    Labels labels = spelled_out(values);
    labels.push_back(spelled_out(fallback)[0]);
    c.output(Datum::strings(positions, labels));
    return;
  }
  const Value last = b.cast(b.flatten(b.constant(fallback.tensor)), values.tensor.dtype());
  c.output(b.take(b.concat({b.flatten(b.constant(values.tensor)), last}, 0), positions, 0));
}

// The default for values like these. Exporters write those for other types too.
Literal read_default(Context& c, const Literal& values) {
  const std::string text = c.string_attr("default_string", "_Unused");
  const int64_t integer = c.int_attr("default_int64", -1);
  const float real = c.float_attr("default_float", -0.0F);
  if (c.has_attr("default_tensor")) return c.literal_attr("default_tensor");
  if (values.strings) return string_list({text});
  return {is_float(values.tensor.dtype()) ? float_vector({real}) : int_vector({integer})};
}

Literal read_list(Context& c, const std::string& prefix) {
  if (c.has_attr(prefix + "_tensor")) return c.literal_attr(prefix + "_tensor");
  if (c.has_attr(prefix + "_strings")) return string_list(c.strings_attr(prefix + "_strings"));
  if (c.has_attr(prefix + "_floats")) return {float_vector(c.floats_attr(prefix + "_floats"))};
  return {int_vector(c.ints_attr(prefix + "_int64s"))};
}

// From strings to integers or the other way, whichever the input has.
void map_either_way(Context& c, const Literal& strings, const Literal& integers) {
  const bool from_strings = c.datum(0).holds_strings();
  const Literal& values = from_strings ? integers : strings;
  map_keys(c, from_strings ? strings : integers, values, read_default(c, values));
}

void category_mapper(Context& c) {
  map_either_way(c, string_list(c.strings_attr("cats_strings")), {int_vector(c.ints_attr("cats_int64s"))});
}

void label_encoder(Context& c) {
  if (c.has_attr("classes_strings")) {
    const Literal classes = string_list(c.strings_attr("classes_strings"));
    map_either_way(c, classes, {classes.tensor});
    return;
  }
  const Literal values = read_list(c, "values");
  map_keys(c, read_list(c, "keys"), values, read_default(c, values));
}

void one_hot_encoder(Context& c) {
  Builder& b = c.builder();
  const Literal categories = read_list(c, "cats");
  const Value columns = b.iota(categories.tensor.size());
  Value positions = key_positions(c, categories);
  // Without `zeros` an unknown category must fail the call, which it does as an index out of range.
  if (!c.flag_attr("zeros", true)) positions = b.take(columns, positions, 0);
  c.output(b.cast(b.eq(b.unsqueeze(positions, positions.rank()), columns), DType::F32));
}

}  // namespace

std::vector<Operator> feature_operators() {
  return {
      Operator("ArrayFeatureExtractor", array_feature_extractor).in(kMlDomain),
      Operator("Binarizer", binarizer).in(kMlDomain),
      Operator("CategoryMapper", category_mapper).in(kMlDomain),
      Operator("FeatureVectorizer", feature_vectorizer).in(kMlDomain),
      Operator("Imputer", imputer).in(kMlDomain),
      Operator("LabelEncoder", label_encoder).in(kMlDomain),
      Operator("Normalizer", normalizer).in(kMlDomain),
      Operator("OneHotEncoder", one_hot_encoder).in(kMlDomain),
      Operator("Scaler", scaler).in(kMlDomain),
      Operator("ZipMap", zip_map).in(kMlDomain),
  };
}

}  // namespace mlpk::import
