#include "packager/calibrate/model.h"

#include <set>

#include "packager/calibrate/sites.h"
#include "packager/ir/append.h"
#include "packager/passes/narrowing.h"
#include "packager/passes/rebuild.h"

namespace mlpk::calibrate {
namespace {

constexpr int64_t kFewestElements = 1024;  // of a table

// Only a right operand can be packed.
Value weights_to_the_right(ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
  if (!node.is<ir::MatMul>() || !inputs[0].is<ir::Constant>() || inputs[0].dtype() != DType::F32 ||
      inputs[0].type().size() != inputs[0].dim(-1) * inputs[0].dim(-2))
    return {};
  const auto swapped = [&](Value x) { return b.move_axis(x, -1, -2); };
  return swapped(b.matmul(swapped(inputs[1]), swapped(inputs[0])));
}

void follow_constants(const Model& model, Layer& layer) {
  for (Value x = layer.end; const ir::Node* step = model.users.only(x); x = step->result()) {
    if (!(step->is<ir::Reshape>() && keeps_channels(step->result())) && !absorb(*step, x, layer)) return;
  }
}

void find_sharers(std::vector<Layer>& layers) {
  std::map<std::pair<const void*, bool>, std::vector<size_t>> sharers;
  for (size_t i = 0; i < layers.size(); ++i)
    sharers[{layers[i].weights.value.bytes().data(), layers[i].is_by_rows}].push_back(i);
  for (const auto& [weights, all] : sharers) {
    const int64_t tables = std::ranges::count_if(all, [&](size_t i) { return layers[i].is_table(); });
    for (const size_t i : all) {
      layers[i].first_sharer = all[0];
      layers[i].is_shared = all.size() > 1;
      layers[i].is_tied = tables > 0 && tables < std::ssize(all);
    }
  }
}

}  // namespace

std::vector<ir::FunctionPtr> public_functions(const ir::Module& module,
                                              const std::vector<std::string>& names) {
  std::vector<ir::FunctionPtr> functions = module.functions;
  std::erase_if(functions, [&](const ir::FunctionPtr& function) {
    return function->convention != ir::Convention::Typed || !contains(names, function->name);
  });
  return functions;
}

ir::Module prepared(const ir::Module& module, int64_t model_bytes) {
  const passes::Options options{.model_bytes = model_bytes};
  return passes::rebuild(module, [&](const ir::FunctionPtr& function) {
    if (!function->may_narrow) return function;
    ir::Graph graph = passes::tie(*function->graph, options);
    for (const auto pass : {passes::sink, passes::quantize, passes::fold, passes::share, passes::recognise})
      graph = pass(graph, options);
    graph = passes::rewrite(graph, weights_to_the_right);
    for (const auto pass : {passes::layout, passes::sink, passes::fold, passes::share})
      graph = pass(graph, options);
    const ir::FunctionPtr result =
        define_function(function->name, function->convention, passes::rewrite(graph, passes::Edit()));
    return layers_of(*result).empty() ? function : result;
  });
}

std::vector<Layer> layers_of(const ir::Function& function) {
  std::vector<Layer> layers;
  if (!function.has_body() || !function.may_narrow) return layers;
  const std::set<const ir::Node*> embeddings = passes::embeddings(*function.graph);
  walk(function.graph->body, [&](const ir::Node& node) {
    if (node.is<ir::Gather>() &&
        (!embeddings.contains(&node) || node.inputs[0].type().size().upper() < kFewestElements))
      return;
    if (std::optional<Layer> layer = as_layer(node))
      layers.emplace_back(std::move(*layer)).function = &function;
  });
  return layers;
}

Model analyse(const ir::Module& module, const std::vector<std::string>& roots, const Recipe& recipe) {
  Model model{module, recipe};
  const std::vector<ir::FunctionPtr> publics = public_functions(module, roots);
  const ir::Module reached = module_of(publics);
  for (const ir::FunctionPtr& function : reached.functions) {
    model.users.add(function->graph->body);
    const bool has_cache = function->has_body() && !find_appends(*function->graph).empty();
    for (Layer& layer : layers_of(*function)) {
      layer.is_beside_cache = has_cache;
      if (!layer.is_table()) {
        follow_constants(model, layer);
        model.layer_ending_at[layer.end] = model.layers.size();
      }
      model.layer_at[layer.node] = model.layers.size();
      model.layers.push_back(std::move(layer));
    }
  }
  find_sharers(model.layers);
  if (recipe.quantizes) find_sites(publics, model);
  return model;
}

ir::Module edited(const Model& model, const passes::Edit& edit) {
  std::map<const ir::Function*, passes::Edit> edits;
  for (const Layer& layer : model.layers) edits[layer.function] = edit;
  for (const ir::FunctionPtr& function : model.module.functions) {
    if (model.recipe.has_integer_ports && function->convention == ir::Convention::Typed)
      edits[function.get()] = edit;
  }
  return passes::rebuild(model.module, edits);
}

bool keeps_channels(Value value) {
  if (!value.is<ir::Reshape, ir::Transpose, ir::Pool, ir::Pad>() || value.rank() == 0 ||
      value.input(0).rank() == 0 || value.dim(-1) != value.input(0).dim(-1))
    return false;
  if (const auto* op = value.as<ir::Transpose>()) return op->permutation.back() == value.rank() - 1;
  if (const auto* op = value.as<ir::Pool>()) return op->combine == ir::Reduction::Max;
  if (const auto* op = value.as<ir::Pad>())
    return op->before.back() == 0 && uniform_constant(value.input(1)) == 0.0;
  return value.type().size() == value.input(0).type().size();
}

Bounded unbounded(const Model& model, Value value) {
  Bounded bounded{value};
  for (Value& x = bounded.value; is(x, Fn::Min) || is(x, Fn::Max); x = x.input(0)) {
    const std::optional<double> limit = uniform_constant(x.input(1));
    if (!limit || !(*limit >= bounded.low && *limit <= bounded.high) || x.input(0).type() != x.type() ||
        !model.has_one_user(x.input(0)))
      break;
    (is(x, Fn::Min) ? bounded.high : bounded.low) = static_cast<float>(*limit);
  }
  return bounded;
}

}  // namespace mlpk::calibrate
