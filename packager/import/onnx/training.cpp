#include "packager/import/onnx/context.h"
#include "packager/ops/math.h"

namespace mlpk::import {

namespace {

// ---- Losses

Value likelihood_loss(Context& c, Value log_probabilities) {
  Builder& b = c.builder();
  if (log_probabilities.rank() < 2)
    fail("the input is {}; expected [N,C,...]", to_string(log_probabilities.type()));
  Value classes = b.cast(c.input(1, log_probabilities.rank() - 1), DType::I64);
  Value ignored;
  if (c.has_attr("ignore_index")) {
    ignored = b.eq(classes, b.size(c.int_attr("ignore_index")));
    classes = b.select(ignored, 0.0, classes);
  }
  Value weights = c.has_input(2) ? b.take(c.input(2, 1), classes, 0)
                                 : b.full(log_probabilities.dtype(), classes.shape(), 1);
  const Value chosen = b.squeeze(b.take_along(log_probabilities, b.unsqueeze(classes, 1), 1), 1);
  Value losses = b.mul(b.unary(Fn::Neg, chosen), weights);
  if (ignored) {
    weights = b.select(ignored, 0.0, weights);
    losses = b.select(ignored, 0.0, losses);
  }
  const std::string reduction = c.choice_attr("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Axes all = ir::all_axes(losses.rank());
  const Value total = b.reduce(Reduction::Sum, losses, all, false);
  return reduction == "sum" ? total : b.div(total, b.reduce(Reduction::Sum, weights, all, false));
}

void negative_log_likelihood_loss(Context& c) { c.output(likelihood_loss(c, c.input(0))); }

void softmax_cross_entropy_loss(Context& c) {
  const Value log_probabilities =
      ops::log_softmax(c.builder(), c.input(0), ir::normalize_axis(1, c.input(0).rank()));
  c.output(0, likelihood_loss(c, log_probabilities));
  c.output(1, log_probabilities);
}

// ---- Optimisers

// One tensor's share of an optimiser's inputs, all in the tensor's type.
struct Update {
  Value rate;
  Value count;  // of the updates so far
  Value tensor;
  Value gradient;  // with the regularisation's
  Values moments;
};

// The inputs are the rate, the count, all tensors, all gradients, and then each moment for all tensors.
// `step` gives the new tensor and moments, and the outputs are grouped in the same way.
void optimize(Context& c, int moments, const std::function<Values(const Update&)>& step) {
  Builder& b = c.builder();
  const int tensors = (c.input_count() - 2) / (2 + moments);
  if (tensors < 1 || c.input_count() != 2 + tensors * (2 + moments)) {
    fail("found {} inputs; expected 2, and {} for each tensor", c.input_count(), 2 + moments);
  }
  const double regularization = c.float_attr("norm_coefficient", 0);
  for (int i = 0; i < tensors; ++i) {
    const auto own = [&](int group) { return c.input(2 + group * tensors + i); };
    const auto scalar = [&](int index) { return b.reshape(b.cast(c.input(index), own(0).dtype()), {}); };
    Update update = {scalar(0), scalar(1), own(0), b.add(b.mul(own(0), regularization), own(1))};
    for (int moment = 0; moment < moments; ++moment) update.moments.push_back(own(2 + moment));
    const Values results = step(update);
    for (int group = 0; group <= moments; ++group) c.output(group * tensors + i, results[group]);
  }
}

void adagrad(Context& c) {
  Builder& b = c.builder();
  const double decay = c.float_attr("decay_factor", 0);
  const double epsilon = c.float_attr("epsilon", 1e-6F);
  optimize(c, 1, [&](const Update& u) {
    const Value rate = b.div(u.rate, b.add(b.mul(u.count, decay), 1.0));
    const Value squares = b.add(u.moments[0], b.mul(u.gradient, u.gradient));
    const Value spread = b.add(b.unary(Fn::Sqrt, squares), epsilon);
    return Values{b.sub(u.tensor, b.div(b.mul(rate, u.gradient), spread)), squares};
  });
}

void adam(Context& c) {
  Builder& b = c.builder();
  const double alpha = c.float_attr("alpha", 0.9F);
  const double beta = c.float_attr("beta", 0.999F);
  const double epsilon = c.float_attr("epsilon", 1e-6F);
  const double shrinkage = c.float_attr("norm_coefficient_post", 0);
  optimize(c, 2, [&](const Update& u) {
    const auto blended = [&](Value old, Value fresh, double keep) {
      const Value kept = b.mul(old, keep);
      return b.add(kept, b.mul(fresh, 1 - keep));
    };
    const auto warmed = [&](double keep) { return b.sub(1.0, b.apply(Fn::Pow, {keep, u.count})); };
    const Value mean = blended(u.moments[0], u.gradient, alpha);
    const Value squares = blended(u.moments[1], b.mul(u.gradient, u.gradient), beta);
    const Value raised = b.mul(u.rate, b.unary(Fn::Sqrt, warmed(beta)));
    const Value corrected = b.div(raised, warmed(alpha));
    const Value rate = b.select(b.gt(u.count, 0.0), corrected, u.rate);
    const Value direction = b.div(mean, b.add(b.unary(Fn::Sqrt, squares), epsilon));
    return Values{b.mul(b.sub(u.tensor, b.mul(rate, direction)), 1 - shrinkage), mean, squares};
  });
}

void momentum(Context& c) {
  Builder& b = c.builder();
  const double alpha = c.float_attr("alpha");
  const double beta = c.float_attr("beta");
  const bool nesterov = c.choice_attr("mode", {"standard", "nesterov"}) == "nesterov";
  optimize(c, 1, [&](const Update& u) {
    const Value damped = b.mul(u.gradient, beta);
    const Value push = b.select(b.gt(u.count, 0.0), damped, u.gradient);
    const Value velocity = b.add(b.mul(u.moments[0], alpha), push);
    const Value direction = nesterov ? b.add(u.gradient, b.mul(velocity, alpha)) : velocity;
    return Values{b.sub(u.tensor, b.mul(u.rate, direction)), velocity};
  });
}

}  // namespace

std::vector<Operator> training_operators() {
  return {
      Operator("NegativeLogLikelihoodLoss", negative_log_likelihood_loss).since(12),
      Operator("SoftmaxCrossEntropyLoss", softmax_cross_entropy_loss).since(12),
      Operator("Adagrad", adagrad).in(kTrainingDomain),
      Operator("Adam", adam).in(kTrainingDomain),
      Operator("Momentum", momentum).in(kTrainingDomain),
  };
}

}  // namespace mlpk::import
