#include "packager/calibrate/sites.h"

#include <set>

#include "packager/check/test_vectors.h"

namespace mlpk::calibrate {
namespace {

constexpr int64_t kFewestStored = 1024;  // of a result that a small processor stores in bytes

Value source_of(Value input) {
  while (keeps_channels(input)) input = input.input(0);
  return input;
}

template <class Op>
bool has_on_the_way(const Layer& layer) {
  for (Value x = layer.activations(); keeps_channels(x); x = x.input(0)) {
    if (x.is<Op>()) return true;
  }
  return false;
}

// Floats beside a layer's bytes cost little where it does much with each. A residual sum is better for them.
bool outweighs_input(const Layer& layer) {
  constexpr int64_t kManyProducts = 512;
  if (has_on_the_way<ir::Pool>(layer)) return false;
  return layer.node->is<ir::MatMul>() || layer.filters >= 2 * layer.channels ||
         layer.filters * layer.depth >= kManyProducts * layer.channels;
}

class SiteFinder {
 public:
  explicit SiteFinder(Model& model) : model_(model) {}

  void add_inputs() {
    for (size_t i = 0; i < model_.layers.size(); ++i) {
      Layer& layer = model_.layers[i];
      if (layer.is_table()) continue;
      const Value source = source_of(layer.activations());
      site(source).readers.push_back(i);
      layer.site = model_.site_at.at(source);
      on_the_way_.insert(layer.node);
      for (Value x = layer.activations(); keeps_channels(x); x = x.input(0)) on_the_way_.insert(x.node);
    }
  }

  void add_ports(const ir::Graph& graph) {
    for (const int i : check::public_inputs(graph.signature)) add_port(graph.body.parameters[i]);
    for (const int i : check::public_outputs(graph.signature)) add_port(graph.body.results[i]);
  }

  void add_results(const ir::Graph& graph) {
    std::set<const ir::Node*> before_layers;
    for (auto node = graph.body.nodes.rbegin(); node != graph.body.nodes.rend(); ++node) {
      if (!on_the_way_.contains(*node) && !before_layers.contains(*node)) continue;
      for (const Value input : dependencies(**node)) before_layers.insert(input.node);
    }
    const auto is_site = [&](Value x) { return model_.site_at.contains(source_of(x)); };
    for (const ir::Node* node : graph.body.nodes) {
      if (!before_layers.contains(node) || node->types.size() != 1) continue;
      const Value value = node->result();
      const Value x = unbounded(model_, value).value;
      const auto layer = model_.layer_ending_at.find(x);
      const bool is_result = layer != model_.layer_ending_at.end()
                                 ? model_.layers[layer->second].node->is<ir::Conv>()
                                 : is(x, Fn::Add) && std::ranges::all_of(x.node->inputs, is_site);
      if (is_result && value.type().size().upper() >= kFewestStored && !goes_on(value)) site(value);
    }
  }

  void describe(Site& site) const {
    const auto all_readers = [&](const auto& holds) {
      return std::ranges::all_of(site.readers, [&](size_t i) { return holds(model_.layers[i]); });
    };
    const bool is_small = model_.recipe.is_small;
    const Value seen = behind_views(site.value);
    site.is_port |= seen.is<ir::Parameter>() && model_.site_at.contains(seen) &&
                    model_.sites[model_.site_at.at(seen)].is_port;
    site.has_other_readers = has_other_readers(site.value);
    site.keeps_floats =
        site.has_other_readers && !site.is_port &&
        (contains(model_.users.of(site.value), nullptr) || (!is_small && all_readers(outweighs_input)));
    const Bounded bounded = unbounded(model_, site.value);
    const bool is_layers = model_.layer_ending_at.contains(bounded.value);
    site.is_uniform = site.is_port || !all_readers([](const Layer& layer) { return !layer.is_shared; }) ||
                      (is_small && (site.has_other_readers || !is_layers)) ||
                      (bounded.value != site.value && bounded.low != 0);
    site.ceiling = seen.is<ir::Softmax>() || is(seen, Fn::Sigmoid) ? 1 : bounded.high;
    constexpr int64_t kMostColours = 4;
    site.is_picture = seen.is<ir::Parameter>() && site.channels() <= kMostColours;
    site.may_shift = !site.is_uniform && all_readers([&](const Layer& layer) {
      return !has_on_the_way<ir::Pad>(layer) &&
             (!layer.is_padded() || (site.is_picture && layer.activations() == site.value));
    });
  }

 private:
  Site& site(Value value) {
    const auto [entry, is_new] = model_.site_at.try_emplace(value, model_.sites.size());
    if (is_new) model_.sites.push_back({value});
    return model_.sites[entry->second];
  }

  void add_port(Value value) {
    if (value.dtype() == DType::F32 && !model_.users.of(value).empty()) site(value).is_port = true;
  }

  bool has_other_readers(Value value) const {
    return std::ranges::any_of(model_.users.of(value), [&](const ir::Node* user) {
      return !on_the_way_.contains(user) ||
             (keeps_channels(user->result()) && has_other_readers(user->result()));
    });
  }

  // Whether a later value is the one to store: the same within bounds, or a site that is made of it.
  bool goes_on(Value value) const {
    const ir::Node* user = model_.users.only(value);
    if (user != nullptr && user->types.size() == 1 &&
        unbounded(model_, user->result()).value != user->result())
      return true;
    for (; user != nullptr && user->types.size() == 1; user = model_.users.only(user->result())) {
      if (!user->is<ir::Reshape, ir::Transpose, ir::Concat>() && !keeps_channels(user->result())) break;
      if (model_.site_at.contains(user->result())) return true;
    }
    return false;
  }

  Model& model_;
  std::set<const ir::Node*> on_the_way_;  // layers, and what lies between them and their sites
};

}  // namespace

void find_sites(const std::vector<ir::FunctionPtr>& publics, Model& model) {
  SiteFinder finder(model);
  finder.add_inputs();
  for (const ir::FunctionPtr& function : module_of(publics).functions) {
    if (model.recipe.has_integer_ports && contains(publics, function)) finder.add_ports(*function->graph);
    if (model.recipe.is_small) finder.add_results(*function->graph);
  }
  for (Site& site : model.sites) finder.describe(site);
}

}  // namespace mlpk::calibrate
