#include "packager/calibrate/survey.h"

#include "formats/base/checked.h"

namespace mlpk::calibrate {
namespace {

// Layers with one input have one covariance, which the first of them gathers. Weights that are shared must be
// rounded alike: with none, or if they are tied, with that of the first product.
std::vector<std::optional<size_t>> covariance_owners(const Model& model) {
  std::vector<std::optional<size_t>> owners(model.layers.size());
  if (is_float(model.recipe.weights)) return owners;
  std::map<ir::Value, size_t> by_input;
  std::map<size_t, size_t> by_weights;
  for (size_t i = 0; i < owners.size(); ++i) {
    const Layer& layer = model.layers[i];
    if (layer.is_table() || layer.groups > 1) continue;
    if (layer.is_tied) by_weights.try_emplace(layer.first_sharer, i);
    if (!layer.is_shared) owners[i] = by_input.try_emplace(layer.activations(), i).first->second;
  }
  for (size_t i = 0; i < owners.size(); ++i) {
    if (model.layers[i].is_tied && by_weights.contains(model.layers[i].first_sharer))
      owners[i] = by_weights.at(model.layers[i].first_sharer);
  }
  return owners;
}

// Of a site, or of a layer's input.
struct Seen {
  Moments moments;
  Excerpt excerpt;

  void add(const Positions& x, int64_t room) {
    moments.add(x);
    excerpt.add(x, room - excerpt.count());
  }
};

struct SitesSeen {
  std::vector<Seen> all;
  std::vector<Moments> first_half;
};

SitesSeen gather(const Bench& bench, Survey& found) {
  // Four bits lean harder on the covariance, and so lose more on other data. A tied table is read by rows
  // too, where no error makes up for another.
  const float damping = bench.model.recipe.weights == DType::I4 ? 0.2F : 0.05F;
  constexpr float kTiedDamping = 1;
  constexpr int64_t kPositionsInAll = 8192;
  constexpr int64_t kPositionsOfASample = 1024;
  const Model& model = bench.model;
  const size_t count = model.layers.size();
  const std::vector<std::optional<size_t>> owners = covariance_owners(model);
  const int64_t room =
      std::min(ceil_div(kPositionsInAll, std::ssize(bench.samples.fitted)), kPositionsOfASample);
  struct Both {
    std::vector<Seen> sites, layers;
  };
  const auto run = [&](const Sample& sample) {
    Both seen{std::vector<Seen>(model.sites.size()), std::vector<Seen>(count)};
    bench.floats.run(sample, [&](Hook hook, std::span<float> x) {
      const size_t i = hook.index;
      if (hook.kind == Hook::Kind::Site)
        seen.sites[i].add(positions(x, model.sites[i].channels()), model.sites[i].is_picture ? room : 0);
      if (hook.kind == Hook::Kind::Layer)
        seen.layers[i].add(positions(x, model.layers[i].channels), owners[i] == i ? room : 0);
    });
    return seen;
  };
  SitesSeen sites{std::vector<Seen>(model.sites.size())};
  size_t merged = 0;
  std::vector<Covariance> covariances(count);
  in_waves(bench, bench.samples.fitted, "calibrating", run, [&](const Both& seen) {
    for (size_t i = 0; i < sites.all.size(); ++i) {
      sites.all[i].moments.merge(seen.sites[i].moments);
      sites.all[i].excerpt.merge(seen.sites[i].excerpt);
    }
    if (++merged == bench.samples.fitted.size() / 2)
      sites.first_half = mapped<Moments>(sites.all, &Seen::moments);
    in_parallel(count, bench.request.jobs, [&](size_t i) {
      found.evidence[i].moments.merge(seen.layers[i].moments);
      covariances[i].add(seen.layers[i].excerpt);
    });
  });
  in_parallel(count, bench.request.jobs, [&](size_t i) {
    if (owners[i] == i)
      found.evidence[i].factors =
          std::exchange(covariances[i], {}).factors(model.layers[i].is_tied ? kTiedDamping : damping);
  });
  for (size_t i = 0; i < count; ++i) {
    if (const std::optional<size_t> owner = owners[i]; owner && owner != i)
      found.evidence[i].factors = found.evidence[*owner].factors;
  }
  return sites;
}

Grids search_ranges(const Bench& bench, const SitesSeen& seen) {
  const std::vector<Site>& sites = bench.model.sites;
  std::vector<std::optional<RangeSearch>> searches(sites.size());
  in_parallel(sites.size(), bench.request.jobs, [&](size_t i) {
    if (seen.all[i].moments.is_usable())
      searches[i].emplace(bench.model, sites[i], seen.first_half[i], seen.all[i].moments);
  });
  using Histograms = Eigen::ArrayXXd;  // a column for each site
  const auto none = Histograms::Zero(RangeSearch::kBins + 1, std::ssize(sites));
  const auto run = [&](const Sample& sample) {
    Histograms own = none;
    bench.floats.run(sample, [&](Hook hook, std::span<float> x) {
      if (hook.kind != Hook::Kind::Site || sites[hook.index].is_port) return;
      if (const auto& search = searches[hook.index])
        search->count(positions(x, sites[hook.index].channels()), own.col(static_cast<int64_t>(hook.index)));
    });
    return own;
  };
  Histograms all = none;
  in_waves(bench, bench.samples.fitted, "searching ranges", run, [&](const Histograms& own) { all += own; });
  Grids grids(sites.size());
  for (int64_t i = 0; i < std::ssize(sites); ++i) {
    if (const std::optional<RangeSearch>& search = searches[i])
      grids[i] =
          lattice_of(sites[i], seen.all[i].moments, seen.all[i].excerpt).value_or(search->best(all.col(i)));
  }
  return grids;
}

void take_excerpts(const Bench& bench, Survey& found) {
  constexpr size_t kSamples = 8;
  constexpr int64_t kFromACall = 16;
  constexpr int64_t kFromASample = 32;
  const std::vector<Layer>& layers = bench.model.layers;
  using Excerpts = std::vector<Excerpt>;
  const auto run = [&](const Sample& sample) {
    Excerpts own(layers.size());
    bench.floats.run(sample, [&](Hook hook, std::span<float> x) {
      if (hook.kind == Hook::Kind::Layer && own[hook.index].count() < kFromASample)
        own[hook.index].add(positions(x, layers[hook.index].channels), kFromACall);
    });
    return own;
  };
  const auto samples =
      std::span(bench.samples.held_out).first(std::min(kSamples, bench.samples.held_out.size()));
  in_waves(bench, samples, "sampling layers", run, [&](const Excerpts& own) {
    for (size_t i = 0; i < own.size(); ++i) found.evidence[i].held_out.merge(own[i]);
  });
}

double products_for_a_position(const Layer& layer) {
  const auto positions_of = [](ir::Value x) {
    return static_cast<double>(x.type().size().upper()) / static_cast<double>(x.dim(-1).upper());
  };
  return layer.is_table()
             ? 0
             : static_cast<double>(layer.filters * layer.depth) * positions_of(layer.node->result()) /
                   std::max(positions_of(layer.activations()), 1.0);
}

}  // namespace

ir::Module hooked_module(const Model& model) {
  std::map<ir::Value, std::vector<Hook>> hooks;
  for (size_t i = 0; i < model.sites.size(); ++i)
    hooks[model.sites[i].value].push_back({Hook::Kind::Site, i});
  for (size_t i = 0; i < model.layers.size(); ++i)
    hooks[model.layers[i].activations()].push_back({Hook::Kind::Layer, i});
  return edited(model, {.value = [&](ir::Builder& b, ir::Value old, ir::Value value) {
                  for (const Hook hook : hooks[old]) watch(b, hook, value);
                  return value;
                }});
}

Survey survey(const Bench& bench) {
  const Model& model = bench.model;
  Survey found{.evidence = std::vector<Evidence>(model.layers.size())};
  const SitesSeen sites = gather(bench, found);
  if (!model.sites.empty()) found.grids = search_ranges(bench, sites);
  take_excerpts(bench, found);
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    Evidence& evidence = found.evidence[i];
    found.products.push_back(products_for_a_position(layer) * static_cast<double>(evidence.moments.count()) /
                             static_cast<double>(bench.samples.fitted.size()));
    if (!layer.site || !evidence.moments.is_usable()) continue;
    if (const std::optional<Grid>& grid = found.grids[*layer.site])
      evidence.grid = grid->widened(layer.channels);
  }
  return found;
}

}  // namespace mlpk::calibrate
