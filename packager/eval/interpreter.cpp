#include "packager/eval/interpreter.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "packager/eval/cost.h"
#include "packager/eval/elements.h"
#include "packager/eval/linear.h"
#include "packager/eval/primitives.h"
#include "packager/ir/function.h"

namespace mlpk::eval {
namespace {

using Tensors = std::vector<Tensor>;

using eval::compute;

Tensor compute(const ir::Constant& op, const Call& /*call*/) { return op.value; }

Tensor compute(const ir::Sizes& op, const Call& call) {
  return tensor_of(DType::I64, call.shape, call.evaluate(op.values));
}

Tensor compute(const ir::Iota& /*op*/, const Call& call) {
  Tensor result = call.zeros();
  std::iota(result.mutable_data<int64_t>(), result.mutable_data<int64_t>() + result.size(), int64_t{0});
  return result;
}

Tensor compute(const ir::Bitcast& /*op*/, const Call& call) {
  return {call.dtype, call.shape, {std::make_shared<Tensor>(call.inputs[0]), call.inputs[0].bytes().data()}};
}

Tensor compute(const ir::Reshape& /*op*/, const Call& call) { return call.inputs[0].reshaped(call.shape); }
Tensor compute(const ir::Broadcast& /*op*/, const Call& call) {
  return broadcast(call.inputs[0], call.shape);
}

Tensor int_scalar(int64_t value) { return Tensor::from_bytes(DType::I64, {}, &value); }

int64_t within_range(const ir::Symbol& symbol, int64_t value) {
  if (value < symbol.min || value > symbol.max) {
    fail("the size {} is {}, outside its range of {} to {}", symbol.name, value, symbol.min, symbol.max);
  }
  return value;
}

// A node to run, and the values that nothing needs after it.
struct Step {
  const ir::Node* node = nullptr;
  ir::Values last_uses;
  std::optional<ir::StoredWeights> weights;  // read in place of one of the node's inputs
};

// Leaves out what is unused, as generated code does: such a node cannot fail the call.
// With `is_observed` every node gets its own inputs.
std::vector<Step> schedule(const ir::Region& region, bool is_observed) {
  std::map<const ir::Node*, bool> is_used;  // of this region's own nodes
  for (const ir::Node* node : region.nodes) is_used[node] = false;
  std::set<ir::Value> live;
  const auto is_last_use = [&](ir::Value value) {
    if (!is_used.contains(value.node)) return false;
    is_used[value.node] = true;
    return live.insert(value).second;
  };
  for (const ir::Value result : region.results) is_last_use(result);

  std::vector<Step> steps;
  for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
    if (!is_used[*node] && !ir::has_effect(**node)) continue;
    steps.push_back({.node = *node, .weights = is_observed ? std::nullopt : weights_in_place(**node)});
    for (const ir::Value value :
         steps.back().weights ? ir::Values{operand_beside_weights(**node)} : ir::dependencies(**node)) {
      if (is_last_use(value)) steps.back().last_uses.push_back(value);
    }
  }
  std::reverse(steps.begin(), steps.end());
  return steps;
}

int64_t bytes_of(const Tensors& tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.byte_count();
  return bytes;
}

class Machine {
 public:
  Machine(const ir::Graph& graph, Extents symbols, Observer observer, Resources* resources)
      : values_(graph.storage.size()),
        symbols_(std::move(symbols)),
        observer_(std::move(observer)),
        resources_(resources) {}

  Tensors run(const ir::Region& region, std::span<const Tensor> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) store(region.parameters[i], arguments[i]);
    const auto [steps, is_new] = schedules_.try_emplace(&region);
    if (is_new) steps->second = schedule(region, static_cast<bool>(observer_));
    for (const Step& step : steps->second) {
      Tensors results = run_node(*step.node, step.weights);
      held_bytes_ += bytes_of(results) - bytes_of(values_[step.node->id]);
      values_[step.node->id] = std::move(results);
      if (observer_) observer_({*step.node, tensors(step.node->inputs), symbols_, values_[step.node->id]});
      for (const ir::Value value : step.last_uses) store(value, {});
    }
    return tensors(region.results);
  }

 private:
  Tensor& slot(ir::Value value) {
    Tensors& results = values_[value.node->id];
    results.resize(value.node->types.size());
    return results[value.index];
  }

  void store(ir::Value value, Tensor tensor) {
    held_bytes_ += tensor.byte_count() - slot(value).byte_count();
    slot(value) = std::move(tensor);
  }

  void pay(const Cost& cost) {
    if (resources_ == nullptr) return;
    resources_->bytes.require(static_cast<double>(held_bytes_) + cost.peak_bytes);
    resources_->steps.spend(cost.steps);
  }

  Tensors tensors(const ir::Values& values) {
    return mapped<Tensor>(values, [&](ir::Value value) { return slot(value); });
  }

  Tensors run_node(const ir::Node& node, const std::optional<ir::StoredWeights>& weights) {
    Tensors inputs = tensors(node.inputs);
    if (weights) inputs[node.is<ir::Gather>() ? 0 : 1] = weights->stored.as<ir::Constant>()->value;
    if (resources_ != nullptr) pay(cost_of(node, inputs, symbols_));
    if (node.is<ir::If>()) return run(node.regions[inputs[0].as_int(0) != 0 ? 0 : 1], {});
    if (node.is<ir::Loop>()) return run_loop(node, inputs);
    try {
      if (const auto* require = node.as<ir::Require>()) {
        const int64_t first = require->first.evaluate(symbols_);
        const int64_t second = require->second.evaluate(symbols_);
        if (require->exact ? first != second : first > second)
          fail("the sizes do not fit: {} are {} and {}", require->what, first, second);
      } else if (const auto* bind = node.as<ir::Bind>()) {
        symbols_[bind->symbol.id] = within_range(bind->symbol, inputs[0].as_int(0));
      } else if (const auto* call = node.as<ir::Call>()) {
        return run_call(*call, inputs);
      } else if (weights) {
        const Extents shape = Call{{}, symbols_}.evaluate(node.types[0].shape);
        return {compute_in_place(
            node, *weights,
            {{&slot(operand_beside_weights(node)), 1}, symbols_, node.types[0].dtype, shape})};
      } else {
        return evaluate(node, inputs, symbols_);
      }
      return {};
    } catch (const Error& error) {
      if (node.origin.empty()) throw;
      fail("{}: {}", node.origin, error.what());
    }
  }

  Tensors run_call(const ir::Call& call, const Tensors& inputs) {
    const ir::Function& callee = *call.callee;
    if (!callee.has_body()) fail("{} cannot be interpreted: it has no graph", full_name(callee));
    Extents symbols = Call{{}, symbols_}.evaluate(call.dims);
    symbols.resize(callee.signature().symbols.size());
    Machine machine(*callee.graph, std::move(symbols), {}, resources_);
    machine.held_bytes_ = held_bytes_;
    Tensors outputs = machine.run(callee.graph->body, inputs);
    for (const auto& [id, symbol] : call.binds) symbols_[symbol.id] = machine.symbols_[id];
    return outputs;
  }

  Tensors run_loop(const ir::Node& node, const Tensors& inputs) {
    // The node's results and the region's parameters and results all have their carried values from 1 on.
    Tensors state(inputs.begin() + 1, inputs.end());
    Tensors stacked;
    for (size_t i = state.size(); i < node.types.size(); ++i) {
      stacked.push_back(Tensor::zeros(node.types[i].dtype, Call{{}, symbols_}.evaluate(node.types[i].shape)));
    }
    const int64_t capacity = node.as<ir::Loop>()->capacity.evaluate(symbols_);
    int64_t trip = 0;
    held_bytes_ += bytes_of(stacked);
    for (; trip < inputs[0].as_int(0) && state[0].as_int(0) != 0; ++trip) {
      if (!stacked.empty() && trip >= capacity) fail("a loop went past its bound of {} trips", capacity);
      pay({.steps = kNodeSteps * static_cast<double>(node.types.size())});
      state[0] = int_scalar(trip);
      const Tensors results = run(node.regions[0], state);
      std::copy_n(results.begin(), state.size(), state.begin());
      for (size_t i = 0; i < stacked.size(); ++i) {
        const std::span<const std::byte> row = results[state.size() + i].bytes();
        std::copy(row.begin(), row.end(), stacked[i].mutable_data<std::byte>() + trip * row.size());
      }
    }
    held_bytes_ -= bytes_of(stacked);
    state[0] = int_scalar(trip);
    state.insert(state.end(), stacked.begin(), stacked.end());
    return state;
  }

  std::vector<Tensors> values_;  // by node id
  Extents symbols_;
  Observer observer_;
  Resources* resources_;  // null for no limit
  int64_t held_bytes_ = 0;
  std::map<const ir::Region*, std::vector<Step>> schedules_;
};

// The value of each symbol that an input's shape shows. The others start at their lower bounds.
Extents symbols_of(const ir::Signature& signature, std::span<const Tensor> inputs) {
  if (inputs.size() != signature.inputs.size()) {
    fail("expected {} inputs, found {}", signature.inputs.size(), inputs.size());
  }
  Extents symbols = mapped<int64_t>(signature.symbols, &ir::Symbol::min);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Type& type = signature.inputs[i].type;
    for (int axis = 0; axis < std::min(type.rank(), inputs[i].rank()); ++axis) {
      if (const auto symbol = type.shape[axis].as_symbol()) {
        symbols[symbol->id] = within_range(*symbol, inputs[i].shape()[axis]);
      }
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Port& port = signature.inputs[i];
    const Extents shape = Call{{}, symbols}.evaluate(port.type.shape);
    if (inputs[i].dtype() != port.type.dtype || inputs[i].shape() != shape) {
      fail("input \"{}\": expected {}, found {}", port.name, describe(port.type.dtype, shape),
           describe(inputs[i]));
    }
  }
  return symbols;
}

}  // namespace

Extents Call::evaluate(std::span<const ir::Dim> dims) const {
  return mapped<int64_t>(dims, [&](const ir::Dim& dim) { return dim.evaluate(symbols); });
}

std::vector<Tensor> run(const ir::Graph& graph, std::span<const Tensor> inputs, const Observer& observer,
                        Resources* resources) {
  return Machine(graph, symbols_of(graph.signature, inputs), observer, resources).run(graph.body, inputs);
}

int64_t copied_constant_bytes(const ir::Graph& graph) {
  int64_t bytes = 0;
  ir::walk(graph.body, [&](const ir::Node& node) {
    // These count for whatever reads them.
    if (node.is<ir::Transpose, ir::Reshape, ir::Cast, ir::Dequantize>()) return;
    for (ir::Value input : weights_in_place(node) ? ir::Values{operand_beside_weights(node)} : node.inputs) {
      const int64_t size = input.type().most_bytes();
      bool is_copied = !node.is<ir::MatMul, ir::Gather>();
      for (; input.is<ir::Transpose, ir::Reshape, ir::Cast, ir::Dequantize>(); input = input.input(0))
        is_copied = is_copied || !input.is<ir::Reshape>();
      if (input.is<ir::Constant>() && is_copied) bytes += size;
    }
  });
  return bytes;
}

std::vector<Tensor> evaluate(const ir::Node& node, std::span<const Tensor> inputs,
                             std::span<const int64_t> symbols) {
  MLPK_ASSERT(!node.types.empty() && inputs.size() == node.inputs.size());
  Call call{inputs, symbols, node.types[0].dtype};
  call.shape = call.evaluate(node.types[0].shape);
  // The other axes of an empty tensor may be of any size. A scatter still has its indices to check.
  const bool is_empty = node.types.size() == 1 && element_count(call.shape) == 0;
  if (is_empty && !node.is<ir::Scatter>()) return {call.zeros()};
  const auto dispatch = [&](const auto& op) -> Tensors {
    if constexpr (requires { compute(op, call); }) {
      return {compute(op, call)};
    } else {
      bug("{} cannot be evaluated by itself", ir::name(node.op));
    }
  };
  return std::visit(dispatch, node.op);
}

}  // namespace mlpk::eval
