// Linear models and support vector machines.
#include <algorithm>

#include "formats/base/checked.h"
#include "packager/import/onnx/ml_scores.h"

namespace mlpk::import {

namespace {

// An attribute that holds `rows` rows of equal length.
Value matrix_attr(Context& c, std::string_view attribute, int64_t rows) {
  const std::vector<float> values = c.floats_attr(attribute);
  if (rows < 1 || std::ssize(values) % rows != 0) {
    fail("{} has {} values, which do not make {} rows", attribute, values.size(), rows);
  }
  return float_table(c.builder(), attribute, values, {rows, std::ssize(values) / rows});
}

Value vector_attr(Context& c, std::string_view attribute, int64_t count) {
  return float_table(c.builder(), attribute, c.floats_attr(attribute), {count});
}

// [rows, count]: each row of features times each row of coefficients.
Value linear_scores(Context& c, int64_t count) {
  Builder& b = c.builder();
  const Value x = feature_rows(c);
  return b.matmul(x, b.transpose(matrix_attr(c, "coefficients", count), {1, 0}));
}

Value with_intercepts(Context& c, Value scores) {
  if (c.floats_attr("intercepts", {}).empty()) return scores;
  return c.builder().add(scores, vector_attr(c, "intercepts", scores.dim(1).upper()));
}

void linear_regressor(Context& c) {
  const Value scores = with_intercepts(c, linear_scores(c, c.int_attr("targets", 1)));
  c.output(transformed(c.builder(), scores, read_transform(c)));
}

void linear_classifier(Context& c) {
  Builder& b = c.builder();
  const Classes classes(c, "classlabels_ints");
  const Transform transform = read_transform(c);
  c.ignore_attr("multi_class");  // how the model was trained; post_transform says how to read it
  const bool one_score = classes.count() == 2 && c.floats_attr("intercepts", {}).size() == 1;
  const Value scores = with_intercepts(c, linear_scores(c, one_score ? 1 : classes.count()));
  c.output(0, classes.at(b, one_score ? b.gt(scores, 0.0) : b.arg_reduce(scores, 1, true)));
  c.output(1, one_score ? two_class_scores(b, scores, Evidence::Probability, transform)
                        : transformed(b, scores, transform));
}

// ---- Support vector machines

// [rows, count]: the kernel between each row of features and each support vector.
Value kernel_values(Context& c, int64_t count) {
  Builder& b = c.builder();
  const std::string kernel = c.choice_attr("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<float> parameters = c.floats_attr("kernel_params", {});
  parameters.resize(3);
  const double gamma = parameters[0];
  const double offset = parameters[1];
  const double degree = parameters[2];
  const Value x = feature_rows(c);
  const Value vectors = matrix_attr(c, "support_vectors", count);
  b.require_eq(x.dim(1), vectors.dim(1), "the numbers of features of the input and the support vectors");
  if (kernel == "RBF") {
    // Expanding the square would make this a matrix product, but loses the digits of points far from 0.
    const Value differences = b.sub(b.unsqueeze(x, 1), vectors);
    const Value distances = b.reduce(Reduction::Sum, b.mul(differences, differences), {2}, false);
    return b.unary(Fn::Exp, b.mul(distances, -gamma));
  }
  const Value products = b.matmul(x, b.transpose(vectors, {1, 0}));
  if (kernel == "LINEAR") return products;
  const Value shifted = b.add(b.mul(products, gamma), offset);
  return kernel == "POLY" ? b.apply(Fn::Pow, {shifted, degree}) : b.unary(Fn::Tanh, shifted);
}

// A machine without support vectors is a linear model, whatever its kernel's attributes say.
Value linear_machine(Context& c, int64_t count) {
  for (const std::string_view attribute : {"kernel_type", "kernel_params", "support_vectors"})
    c.ignore_attr(attribute);
  const Value scores = linear_scores(c, count);
  return c.builder().add(scores, vector_attr(c, "rho", c.floats_attr("rho").size() == 1 ? 1 : count));
}

void svm_regressor(Context& c) {
  Builder& b = c.builder();
  const int64_t vectors = c.int_attr("n_supports", 0);
  Value scores;
  if (vectors == 0) {
    scores = linear_machine(c, 1);
  } else {
    const Value kernels = kernel_values(c, vectors);
    scores = b.matmul(kernels, b.unsqueeze(vector_attr(c, "coefficients", vectors), 1));
    scores = b.add(scores, vector_attr(c, "rho", 1));
  }
  if (c.flag_attr("one_class")) scores = b.sub(b.mul(b.cast(b.gt(scores, 0.0), DType::F32), 2.0), 1.0);
  c.output(transformed(b, scores, read_transform(c)));
}

// A classifier has one machine for each pair of classes i < j, in row-major order. This gives their [rows,
// pairs] decisions, positive for the first class. A class's vectors have one row of coefficients for each
// other class, so one product for each class gives its share in all its pairs.
Value pair_decisions(Builder& b, Value kernels, Value coefficients, const Ints& vectors_per_class) {
  const int64_t classes = std::ssize(vectors_per_class);
  Values shares;
  Ints of_first;
  Ints of_second;
  for (int64_t i = 0, start = 0; i < classes; start += vectors_per_class[i++]) {
    const Value own = b.transpose(b.slice(coefficients, 1, start, vectors_per_class[i]), {1, 0});
    shares.push_back(b.matmul(b.slice(kernels, 1, start, vectors_per_class[i]), own));
    for (int64_t j = i + 1; j < classes; ++j) {
      of_first.push_back(i * (classes - 1) + j - 1);
      of_second.push_back(j * (classes - 1) + i);
    }
  }
  const Value all = b.concat(shares, 1);
  const Value first_shares = b.take(all, b.ints(of_first), 1);
  return b.add(first_shares, b.take(all, b.ints(of_second), 1));
}

// From each pair's chance [rows, pairs] of its first class to the chance [rows, i, j] that i beats j,
// which is 0 for i == j.
Value tournament(Builder& b, Value chances, int64_t classes) {
  const int64_t pairs = chances.dim(1).upper();
  Ints sources(classes * classes, 2 * pairs);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      sources[i * classes + j] = pair;
      sources[j * classes + i] = pairs + pair;
    }
  }
  const Value all = b.concat({chances, b.sub(1.0, chances), b.full(DType::F32, {chances.dim(0), 1}, 0)}, 1);
  return b.take(all, b.reshape(b.ints(sources), {classes, classes}), 1);
}

// The class probabilities p that agree best with a tournament r: the minimum of p'Qp, where the sum of p is 1
// (Wu, Lin and Weng's second method). It is approached one coordinate at a time, and stops as early as LIBSVM
// does, because that shows in the third digit of what the trained model reports.
Value coupled_probabilities(Builder& b, Value r) {
  constexpr int64_t kMostSweeps = 100;
  const int64_t classes = r.dim(1).upper();
  const double tolerance = 0.005 / static_cast<double>(classes);
  const Value against = b.transpose(r, {0, 2, 1});
  const Value diagonal = b.reduce(Reduction::Sum, b.mul(against, against), {2});
  const Value crossed = b.unary(Fn::Neg, b.mul(against, r));
  const Value positions = b.iota(classes, 1, 3);
  const Value q = b.select(b.eq(positions, b.iota(classes, 2, 3)), diagonal, crossed);

  // p is [rows, classes, 1]. At the minimum, every element of Qp equals p'Qp.
  const auto residuals = [&](Value p) {
    const Value gradient = b.reduce(Reduction::Sum, b.mul(q, b.transpose(p, {0, 2, 1})), {2});
    return b.sub(b.reduce(Reduction::Sum, b.mul(p, gradient), {1}), gradient);
  };
  const auto improve_one = [&](const Values& parameters) {
    const Value moves = b.div(residuals(parameters[1]), diagonal);
    const Value move = b.select(b.eq(positions, parameters[0]), moves, 0.0);
    const Value total = b.add(b.reduce(Reduction::Sum, move, {1}), 1.0);
    return Values{b.div(b.add(parameters[1], move), total)};
  };
  const auto sweep = [&](const Values& parameters) {
    const Value p = parameters[1];
    const Value unsettled = b.ge(b.reduce(Reduction::Max, b.unary(Fn::Abs, residuals(p)), {1}), tolerance);
    return Values{b.reduce(Reduction::Max, unsettled, {0, 1, 2}, false),
                  b.select(unsettled, b.repeat(classes, {p}, improve_one)[0], p)};
  };
  const Value uniform = b.full(DType::F32, diagonal.shape(), 1 / static_cast<double>(classes));
  const Value sweeps = b.size(kMostSweeps);
  return b.squeeze(b.loop(sweeps, b.scalar(DType::Bool, 1), {uniform}, 0, sweep)[1], 2);
}

Value class_probabilities(Context& c, Value decisions, int64_t classes) {
  constexpr double kLeastChance = 1e-7;
  Builder& b = c.builder();
  const Value scaled = b.mul(decisions, vector_attr(c, "prob_a", decisions.dim(1).upper()));
  const Value odds = b.unary(Fn::Neg, b.add(scaled, vector_attr(c, "prob_b", decisions.dim(1).upper())));
  const Value chances = b.clamp(b.unary(Fn::Sigmoid, odds), kLeastChance, 1 - kLeastChance);
  return coupled_probabilities(b, tournament(b, chances, classes));
}

void svm_classifier(Context& c) {
  Builder& b = c.builder();
  const Classes classes(c, "classlabels_ints");
  const Transform transform = read_transform(c);
  const Ints vectors_per_class = c.ints_attr("vectors_per_class", {});
  const bool calibrated = !c.floats_attr("prob_a", {}).empty() || !c.floats_attr("prob_b", {}).empty();
  int64_t vectors = 0;
  for (const int64_t count : vectors_per_class) vectors = checked_add(vectors, count);
  if (vectors == 0) {
    const Value scores = linear_machine(c, classes.count());
    c.output(0, classes.at(b, b.arg_reduce(scores, 1, true)));
    c.output(1, transformed(b, scores, transform));
    return;
  }
  if (std::ssize(vectors_per_class) != classes.count() || std::ranges::min(vectors_per_class) < 0) {
    fail("vectors_per_class must have a count for each of the {} classes", classes.count());
  }

  const Value rho = vector_attr(c, "rho", classes.count() * (classes.count() - 1) / 2);
  const Value kernels = kernel_values(c, vectors);
  const Value coefficients =
      float_table(b, "coefficients", c.floats_attr("coefficients"), {classes.count() - 1, vectors});
  const Value decisions = b.add(pair_decisions(b, kernels, coefficients, vectors_per_class), rho);
  const Value wins = tournament(b, b.cast(b.gt(decisions, 0.0), DType::F32), classes.count());
  c.output(0, classes.at(b, b.arg_reduce(b.reduce(Reduction::Sum, wins, {2}), 1, true)));
  if (calibrated) {
    c.output(1, transformed(b, class_probabilities(c, decisions, classes.count()), transform));
  } else if (classes.count() == 2) {
    c.output(1, two_class_scores(b, decisions, Evidence::Margin, transform));
  } else {
    c.output(1, transformed(b, decisions, transform));
  }
}

}  // namespace

std::vector<Operator> linear_model_operators() {
  return {
      Operator("LinearClassifier", linear_classifier).in(kMlDomain),
      Operator("LinearRegressor", linear_regressor).in(kMlDomain),
      Operator("SVMClassifier", svm_classifier).in(kMlDomain),
      Operator("SVMRegressor", svm_regressor).in(kMlDomain),
  };
}

}  // namespace mlpk::import
