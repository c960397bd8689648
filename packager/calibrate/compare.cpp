#include "packager/calibrate/compare.h"

#include <numeric>

namespace mlpk::calibrate {
namespace {

// `others` gets the hooks that are not on outputs.
Recording record(const Bench& bench, const Trial& trial, const Sample& sample,
                 const Recording* expected = nullptr, const Listener& others = {}) {
  Recording all(bench.outputs.size());
  trial.run(sample, [&](Hook hook, std::span<float> x) {
    if (hook.kind != Hook::Kind::Output) return others ? others(hook, x) : void();
    std::vector<float>& own = all[hook.index];
    const auto start = std::ssize(own);
    own.insert(own.end(), x.begin(), x.end());
    if (expected != nullptr && bench.outputs[hook.index].is_forced &&
        own.size() <= (*expected)[hook.index].size())
      std::copy_n((*expected)[hook.index].begin() + start, x.size(), x.begin());
  });
  return all;
}

void add_distances(const Bench& bench, const Recording& found, const Recording& expected,
                   std::vector<Distance>& distances) {
  distances.resize(bench.outputs.size());
  for (size_t i = 0; i < distances.size(); ++i)
    distances[i].add(found[i], expected[i], bench.outputs[i].classes);
}

// With altering hooks on each layer's input and result, and on each site that feeds others.
ir::Module disturbable_module(const Model& model) {
  std::map<ir::Value, size_t> ends;
  for (const Layer& layer : model.layers) ends.emplace(layer.end, ends.size());
  const auto on_node = [&](ir::Builder& b, passes::Copier& copier,
                           const ir::Node& node) -> std::optional<ir::Values> {
    if (!model.layer_at.contains(&node) || node.is<ir::Gather>()) return std::nullopt;
    const ir::Value x = alter(b, {Hook::Kind::Layer, model.layer_at.at(&node)}, copier.at(node.inputs[0]));
    return ir::Values{b.clone(node, {x, copier.at(node.inputs[1])})};
  };
  const auto on_value = [&](ir::Builder& b, ir::Value old, ir::Value value) {
    if (ends.contains(old)) value = alter(b, {Hook::Kind::Result, ends.at(old)}, value);
    const auto site = model.site_at.find(old);
    return site != model.site_at.end() && model.sites[site->second].feeds_others()
               ? alter(b, {Hook::Kind::Site, site->second}, value)
               : value;
  };
  return edited(model, {.node = on_node, .value = on_value});
}

// Each element moves up or down by its channel's deviation, as a linear congruential generator says.
void add_noise(const Channels& deviations, std::span<float> x, uint64_t& state) {
  for (size_t i = 0; i < x.size(); ++i) {
    state = state * 6364136223846793005U + 1;
    x[i] += (state >> 63 != 0 ? 1.0F : -1.0F) * deviations[static_cast<int64_t>(i) % deviations.size()];
  }
}

}  // namespace

std::vector<Verdict> compare(const Bench& bench, const ir::Module& narrowed) {
  const Trial trial = bench.build(narrowed);
  const auto run = [&](const Sample& sample) {
    Recording expected = record(bench, bench.floats, sample);
    Recording found = record(bench, trial, sample, &expected);
    return std::pair(std::move(found), std::move(expected));
  };
  std::vector<Distance> distances;
  in_waves(bench, bench.samples.held_out, "measuring the error", run,
           [&](const auto& both) { add_distances(bench, both.first, both.second, distances); });
  return verdicts(bench.outputs, distances);
}

std::vector<double> disturb(const Bench& bench, const Survey& found, const Choices& choices) {
  // A sample is run once for each layer, so a large model gets few.
  constexpr double kProductsInAll = 5e11;
  constexpr double kFewestSamples = 2;
  constexpr double kMostSamples = 32;
  const Trial trial = bench.build(disturbable_module(bench.model));
  const std::vector<Layer>& layers = bench.model.layers;
  const double products =
      std::reduce(found.products.begin(), found.products.end(), 1.0) * static_cast<double>(layers.size());
  const size_t count =
      std::min(static_cast<size_t>(std::clamp(kProductsInAll / products, kFewestSamples, kMostSamples)),
               bench.samples.fitted.size());
  std::vector<std::vector<Distance>> distances(layers.size(), std::vector<Distance>(bench.outputs.size()));
  for (size_t number = 0; number < count; ++number) {
    bench.request.progress(fmt::format("finding the sensitive layers: sample {} of {}", number + 1, count));
    const Sample& given = bench.samples.fitted[number * bench.samples.fitted.size() / count];
    const Sample sample{given.function, given.name, [calls = given.calls()] { return calls; }};
    const Recording expected = record(bench, trial, sample);
    in_parallel(layers.size(), bench.request.jobs, [&](size_t i) {
      const Candidate& own = *choices[i];
      uint64_t state = number;
      const auto apply = [&](Hook hook, std::span<float> x) {
        if (hook.kind == Hook::Kind::Site && own.format.inputs == Inputs::Int8 && found.grids[hook.index]) {
          const Site& site = bench.model.sites[hook.index];
          if (site.readers.empty() ? unbounded(bench.model, site.value).value == layers[i].end
                                   : contains(site.readers, i))
            found.grids[hook.index].value().round(positions(x, site.channels()));
        }
        if (hook.index != i) return;
        if (hook.kind == Hook::Kind::Layer)
          round_inputs(own.format.inputs, found.evidence[i], positions(x, layers[i].channels));
        if (hook.kind == Hook::Kind::Result) add_noise(own.noise.weights, x, state);
      };
      if (own.noise.weights.size() > 0)
        add_distances(bench, record(bench, trial, sample, &expected, apply), expected, distances[i]);
    });
  }
  return mapped<double>(distances, [&](const std::vector<Distance>& own) {
    double sum = 0;
    for (const Verdict& verdict : verdicts(bench.outputs, own))
      sum += std::min(verdict.distance.error() * verdict.distance.error(), 1.0);
    return sum;
  });
}

}  // namespace mlpk::calibrate
