#include "packager/calibrate/grid.h"

#include <cmath>

namespace mlpk::calibrate {
namespace {

constexpr float kLastCode = 255;

// A layer's weights, as shares of what its result varies by.
Matrix relative_weights(const Layer& layer, const Channels& variance) {
  const Matrix weights = layer.matrix().colwise() * layer.gain;
  const float power = (layer.by_channel(weights.square()) * variance).sum();
  return power > 0 ? Matrix(weights / std::sqrt(power)) : weights;
}

// A channel that the samples hardly stirred may be loud on other data. So each keeps `room` times its size,
// and none gets finer steps than it needs to add half of the usual noise.
std::vector<Channels> candidate_factors(const Channels& sizes, float room, const Channels& importance) {
  constexpr float kSmallest = 1.0F / 64;
  if (!(sizes.maxCoeff() > 0) || !(importance.maxCoeff() > 0)) return {};
  const Channels whole = (room * sizes / sizes.maxCoeff()).max(kSmallest).min(1);
  std::vector<Channels> all = {whole.sqrt(), whole.sqrt() * whole.sqrt().sqrt(), whole};
  for (Channels& factors : all)
    factors = factors.max(((importance * factors.square()).mean() / (2 * importance)).sqrt()).min(1);
  return all;
}

std::pair<float, float> range_of(const Grid& grid, const Moments& moments) {
  return {std::min(((moments.low() - grid.offsets) / grid.factors).minCoeff(), 0.0F),
          std::max(((moments.high() - grid.offsets) / grid.factors).maxCoeff(), 0.0F)};
}

std::vector<Grid> candidates(const Site& site, const Moments& moments, const Channels& importance) {
  // Few samples understate a channel's extremes.
  constexpr float kDeviations = 4;
  const Channels reach = kDeviations * moments.variance().sqrt();
  const Channels low = moments.low().min(moments.mean() - reach).max(moments.low().minCoeff());
  const Channels high = moments.high().max(moments.mean() + reach).min(moments.high().maxCoeff());
  // A rectified channel is mostly silent, and its peaks say little of the next ones.
  const bool is_rectified = -low.minCoeff() < high.maxCoeff() / 16;
  const float room = is_rectified ? 3 : 1.25F;
  const Channels none = Channels::Zero(low.size());
  std::vector<Grid> all = {{.factors = none + 1, .offsets = none}};
  for (const Channels& factors : candidate_factors(low.abs().max(high.abs()), room, importance))
    all.push_back({.factors = factors, .offsets = none});
  // Its silence must also stay exact.
  if (!site.may_shift || is_rectified) return all;
  for (const Channels& factors : candidate_factors(high - low, room, importance))
    all.push_back({.factors = factors, .offsets = (low + high) / 2});
  return all;
}

}  // namespace

// Spare codes go to either side.
std::optional<Grid> lattice_of(const Site& site, const Moments& moments, const Excerpt& excerpt) {
  constexpr float kOffLattice = 0.02F;
  constexpr float kFewestLevels = 128;
  const Matrix x = excerpt.matrix();
  const int64_t channels = moments.low().size();
  if (x.cols() == 0) return std::nullopt;
  Grid grid{.factors = Channels(channels), .offsets = Channels(channels)};
  for (int64_t c = 0; c < channels; ++c) {
    const Channels above = x.row(c).transpose() - moments.low()[c];
    const float span = moments.high()[c] - moments.low()[c];
    const auto fits = [&](float levels) {
      return ((above * (levels / span)).rint() - above * (levels / span)).abs().maxCoeff() < kOffLattice;
    };
    float levels = kLastCode;
    while (levels >= kFewestLevels && !fits(levels)) --levels;
    if (levels < kFewestLevels || !((above > 0) && (above < span)).any()) return std::nullopt;
    grid.factors[c] = span / levels;
    // A least value of 0 is a bound.
    grid.offsets[c] =
        moments.low()[c] == 0 ? 0 : moments.low()[c] - std::floor((kLastCode - levels) / 2) * grid.factors[c];
  }
  grid.step = grid.factors.maxCoeff();
  grid.factors /= grid.step;
  if (site.may_shift) return grid;
  const float zero = -grid.offsets[0] / grid.step;
  const bool holds_zero = zero >= 0 && zero <= kLastCode && std::fabs(zero - std::rint(zero)) < kOffLattice;
  if (!holds_zero || (grid.factors != 1).any() || (grid.offsets != grid.offsets[0]).any())
    return std::nullopt;
  return Grid{grid.step, static_cast<int32_t>(std::lround(zero)), grid.factors, Channels::Zero(channels)};
}

Grid Grid::part(int64_t first, int64_t count) const {
  return {step, zero, factors.segment(first, count), offsets.segment(first, count)};
}

Grid Grid::widened(int64_t channels) const {
  const int64_t copies = channels / factors.size();
  return {step, zero, factors.replicate(copies, 1), offsets.replicate(copies, 1)};
}

void Grid::round(Positions x) const {
  const Grid grid = widened(x.rows());
  const Channels steps = step * grid.factors;
  const auto lowest = static_cast<float>(-zero);
  for (auto column : x.colwise())
    column =
        ((column - grid.offsets) / steps).max(lowest).min(lowest + kLastCode).rint() * steps + grid.offsets;
}

// Rounding to a step adds a noise of its square over 12, of which only the proportions matter here.
RangeSearch::RangeSearch(const Model& model, const Site& site, const Moments& some, const Moments& all)
    : ceiling_(site.ceiling) {
  const Channels variance = all.variance();
  const bool feeds_others = site.feeds_others() && variance.sum() > 0;
  Channels importance = Channels::Constant(variance.size(), feeds_others ? 1 / variance.sum() : 0);
  if (site.is_uniform) importance.setOnes();
  std::vector<std::pair<const Layer*, Matrix>> readers;
  for (const size_t reader : site.is_uniform ? std::vector<size_t>() : site.readers) {
    const Layer& layer = model.layers[reader];
    importance +=
        layer.by_channel(readers.emplace_back(&layer, relative_weights(layer, variance)).second.square());
  }

  const std::vector<Grid> grids = candidates(site, some.is_usable() ? some : all, importance);
  Eigen::ArrayXf noise = Eigen::ArrayXf::Zero(std::ssize(grids));
  for (const auto& [layer, weights] : readers) {
    const float last_code = model.recipe.weights == DType::I4 && layer->groups == 1 ? 7 : 127;
    for (int64_t i = 0; i < noise.size(); ++i) {
      const Channels steps =
          (weights.abs() * layer->spread(grids[i].factors)).rowwise().maxCoeff() / last_code;
      noise[i] +=
          (layer->spread(variance / grids[i].factors.square()).rowwise().sum() * steps.square()).sum();
    }
  }
  for (int64_t i = 0; i < noise.size(); ++i) {
    const auto [low, high] = range_of(grids[i], all);
    const float step = (high - low) / kLastCode;
    noise[i] += step * step * (importance * grids[i].factors.square()).sum();
  }
  grid_ = grids[std::ranges::min_element(noise) - noise.begin()];
  std::tie(low_, high_) = range_of(grid_, all);
  weights_ = importance * grid_.factors.square();
}

// A value that is exactly zero has no error in any range.
void RangeSearch::count(const Positions& x, Eigen::Ref<Histogram> histogram) const {
  const Channels scale = static_cast<float>(kBins) / (high_ - low_) / grid_.factors;
  if (!scale.allFinite()) return;
  const Channels start = grid_.offsets + low_ * grid_.factors;
  for (int64_t i = 0; i < x.cols(); ++i) {
    for (int64_t c = 0; c < x.rows(); ++c) {
      const float value = x.coeff(c, i);
      const float bin = std::min(std::max(0.0F, (value - start.coeff(c)) * scale.coeff(c)), float{kBins});
      histogram[static_cast<int64_t>(bin)] += value != grid_.offsets.coeff(c) ? weights_.coeff(c) : 0;
    }
  }
}

Grid RangeSearch::best(const Histogram& histogram) const {
  constexpr int kCuts = 64;
  // Clipping always errs the same way, and on the values that say the most.
  constexpr double kClippingWeight = 3;
  // New samples pass the extremes of these. One more value beyond each stands for that, and counts where
  // there are few.
  constexpr float kBeyond = 1.25F;
  const float lowest = low_ * kBeyond;
  const float highest = std::min(high_ * kBeyond, std::max(high_, ceiling_));
  const auto cut = [](float end, int i) { return double{end} * (kCuts - i) / kCuts; };
  double total = 0;
  std::array<double, kCuts> below{};
  std::array<double, kCuts> above{};
  const auto add = [&](double x, double weight) {
    for (int i = 0; i < kCuts; ++i) {
      const double under = std::max(cut(lowest, i) - x, 0.0);
      const double over = std::max(x - cut(highest, i), 0.0);
      below[i] += weight * under * under;
      above[i] += weight * over * over;
    }
  };
  for (int64_t bin = 0; bin < histogram.size(); ++bin) {
    total += histogram[bin];
    add(std::min<double>(low_ + (high_ - low_) * (static_cast<double>(bin) + 0.5) / kBins, high_),
        histogram[bin]);
  }
  for (const float end : {lowest, highest}) add(end, weights_.mean());
  std::tuple<double, int, int> least = {HUGE_VAL, 0, 0};
  for (int i = 0; i < kCuts; ++i) {
    for (int j = 0; j < kCuts; ++j) {
      const double step = (cut(highest, j) - cut(lowest, i)) / kLastCode;
      least = std::min(least, {total * step * step / 12 + kClippingWeight * (below[i] + above[j]), i, j});
    }
  }
  constexpr double kLeastStep = 1e-20;
  const double low = cut(lowest, std::get<1>(least));
  const double step = std::max((cut(highest, std::get<2>(least)) - low) / kLastCode, kLeastStep);
  Grid grid{static_cast<float>(step), static_cast<int32_t>(std::lround(-low / step)), grid_.factors,
            grid_.offsets};
  // No channel's codes reach past the ceiling, so saturating is all the clipping that it needs.
  if (!grid.is_uniform() && ceiling_ > 0) grid.factors = grid.factors.min(ceiling_ / (kLastCode * grid.step));
  return grid;
}

}  // namespace mlpk::calibrate
