#include "packager/calibrate/candidates.h"

#include "formats/base/escape.h"

namespace mlpk::calibrate {
namespace {

// Of a product, against one of bytes.
double time_of(Inputs inputs) {
  switch (inputs) {
    case Inputs::Int8: return 1;
    case Inputs::Int8Blocks: return 1.7;
    case Inputs::Float32: break;
  }
  return 4;
}

}  // namespace

Candidates::Candidates(const Bench& bench, const Survey& found)
    : bench_(bench), found_(found), all_(bench.model.layers.size()) {
  const std::vector<Layer>& layers = bench.model.layers;
  for (size_t i = 0; i < layers.size(); ++i) {
    products_ += found.products[i];
    weights_ += layers[i].first_sharer == i ? static_cast<double>(layers[i].weights.value.size()) : 0;
  }
  in_parallel(layers.size(), bench.request.jobs, [&](size_t i) {
    // Such a layer has a row or so for each sample, as a classifier's last has.
    const double slight_share = bench.model.recipe.is_small ? 0.0003 : 0.01;  // the first may lack an FPU
    const bool is_slight = found.products[i] < slight_share * products_ &&
                           found.products[i] <= static_cast<double>(2 * layers[i].weights.value.size());
    for (const Format format :
         formats_for(layers[i], bench.model.recipe, found.evidence[i].grid.has_value(), is_slight))
      all_[i].push_back({format});
  });
}

// Tied layers climb together, on the ladder of the first, so that their weights stay one.
size_t Candidates::leader(size_t layer) const {
  const Layer& own = bench_.model.layers[layer];
  return own.is_tied ? own.first_sharer : layer;
}

const Candidate& Candidates::worked_out(size_t layer, size_t rung) {
  Candidate& candidate = all_[layer].at(rung);
  if (!candidate.narrowed && rung + 1 < all_[layer].size())
    candidate = narrow(bench_.model.layers[layer], candidate.format, found_.evidence[layer]);
  return candidate;
}

Choices Candidates::choices(const std::vector<size_t>& rungs) {
  bench_.request.progress("rounding the weights");
  Choices all(all_.size());
  in_parallel(all.size(), bench_.request.jobs, [&](size_t i) { all[i] = &worked_out(i, rungs[leader(i)]); });
  return all;
}

std::vector<manifest::LayerPrecision> Candidates::described(const std::vector<size_t>& rungs) {
  std::vector<manifest::LayerPrecision> all;
  for (const Layer& layer : bench_.model.layers) {
    const size_t rung = rungs[leader(all.size())];
    const Candidate& candidate = worked_out(all.size(), rung);
    all.push_back({.name = stored_name(layer.node->origin.empty() ? layer.weights.name : layer.node->origin),
                   .weights = candidate.format.weights,
                   .inputs = candidate.format.inputs,
                   .error = std::sqrt(candidate.noise.share),
                   .widened = rung > 0});
  }
  return all;
}

// Shares of the narrowest model's time and size. A limit makes what it bounds dearer.
double Candidates::cost(size_t index, Format format) const {
  constexpr double kUnderLimit = 8;
  const Layer& layer = bench_.model.layers[index];
  double size =
      leader(index) == index
          ? static_cast<double>(layer.weights.value.size() * info(format.weights).bits) / (8 * weights_)
          : 0;
  double cost = found_.products[index] * time_of(format.inputs) / std::max(products_, 1.0);
  const double floats = 4 * (static_cast<double>(layer.activations().type().size().upper()) +
                             static_cast<double>(layer.node->types[0].size().upper()));
  for (const auto& [target, limits] : bench_.request.limits) {
    if (limits.flash) size *= kUnderLimit;
    if (limits.ram && format.inputs != Inputs::Int8 && floats > static_cast<double>(*limits.ram))
      cost += floats / static_cast<double>(*limits.ram);
  }
  return cost + size;
}

std::vector<Ladder> Candidates::ladders() {
  const std::vector<double> effects = disturb(bench_, found_, choices(std::vector<size_t>(all_.size())));

  std::vector<Ladder> ladders(all_.size());
  in_parallel(all_.size(), bench_.request.jobs, [&](size_t i) {
    const double cause = all_[i][0].noise.share;
    // Where the samples tried show nothing, a layer's own noise still ranks it.
    constexpr double kLeastGain = 1e-4;
    const double gain = std::max(cause > 0 ? effects[i] / cause : 1, kLeastGain);
    for (size_t rung = 0; rung < all_[i].size(); ++rung) {
      const Candidate& candidate = worked_out(i, rung);
      ladders[i].push_back({gain * candidate.noise.share, cost(i, candidate.format),
                            candidate.narrowed && (rung == 0 || is_integer(candidate.format.weights))});
    }
  });
  for (size_t i = 0; i < ladders.size(); ++i) {
    if (leader(i) == i) continue;
    for (size_t rung = 0; rung < ladders[i].size(); ++rung) {
      ladders[leader(i)][rung].noise += ladders[i][rung].noise;
      ladders[leader(i)][rung].cost += ladders[i][rung].cost;
    }
    ladders[i] = {Rung()};
  }
  return ladders;
}

}  // namespace mlpk::calibrate
