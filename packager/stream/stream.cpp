#include "packager/stream/stream.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/passes/passes.h"
#include "packager/stream/pattern.h"
#include "packager/stream/rules.h"

namespace mlpk::stream {
namespace {

// One long call starts with the model's own state at zero, and the streamed function keeps what it needs
// itself.
void add_inputs(const ir::Graph& graph, const ir::Symbol& time, const Clock& clock, ir::Builder& b,
                passes::Copier& copier, Rules& rules) {
  for (int i = 0; i < std::ssize(graph.signature.inputs); ++i) {
    const Value old = graph.body.parameters[i];
    const ir::Type type = copier.sized(old.type());
    const auto count = std::ranges::count(old.shape(), Dim(time));
    const bool is_state = contains(graph.signature.states, i, &ir::State::input);
    ir::Port port = graph.signature.inputs[i];
    if (count > (is_state ? 0 : 1))
      fail("input {} is {}, so it cannot come in blocks along {}", quote(port.name), to_string(port.type),
           quote(time.name));
    copier.set(old, is_state ? b.full(type.dtype, type.shape, 0) : b.input(port.name, type));
    if (is_state) continue;
    port.type = type;
    port.row_axis.reset();
    if (count > 0) {
      port.stream = {time_axis(old.shape(), time)};
      rules.set(old, {copier.at(old), port.stream->axis, clock});
    }
    b.graph().signature.inputs.back() = std::move(port);
  }
}

// At a whole rate a block's size follows from the input's, so silence stands in for what is not known yet.
// Otherwise the call gives a count anyway.
void add_output(ir::Port port, Value value, const std::optional<Signal>& signal, ir::Builder& b,
                Timeline& timeline) {
  if (signal && signal->clock.period() == 1) {
    port.stream = {signal->axis, -signal->clock.at(0)};
    const Value silence = b.scalar(port.type.dtype, port.quantization ? port.quantization->zero : 0);
    value = timeline.masked(signal->block, signal->axis, signal->clock, silence);
  } else if (signal) {
    port.stream = {signal->axis};
    const Dim count = timeline.count_from_start(signal->clock);
    value = b.slice(signal->block, signal->axis, signal->block.dim(signal->axis) - count, count);
  }
  port.type = value.type();
  port.row_axis.reset();
  b.output(port.name, value);
  b.graph().signature.outputs.back() = std::move(port);
}

Needs build(const ir::Graph& graph, const ir::Symbol& time, int64_t least, int64_t most, const Needs* known,
            ir::Graph& result) {
  const ir::Signature& signature = graph.signature;
  ir::Builder b(result);
  std::vector<Dim> sizes;
  for (const ir::Symbol& symbol : signature.symbols) {
    sizes.push_back(symbol == time
                        ? b.free_symbol(time.name, least, most)
                        : b.free_symbol(symbol.name, symbol.min,
                                        is_set_by_caller(signature, Dim(symbol)) ? symbol.max : symbol.min));
  }
  const int64_t unit = least == most ? most : 1;
  Timeline timeline(b, least == most ? 1 : sizes[time.id], known);
  passes::Copier copier(graph, b);
  copier.resize = [&](const Dim& size) {
    return size.substitute([&](const ir::Symbol& symbol) { return sizes.at(symbol.id); });
  };
  Rules rules(graph, time, unit, b, copier, timeline);
  add_inputs(graph, time, Clock(unit), b, copier, rules);
  for (const ir::Node* node : graph.body.nodes) rules.apply(*node);
  for (int i = 0; i < std::ssize(signature.outputs); ++i) {
    const Value old = graph.body.results[i];
    if (!contains(signature.states, i, &ir::State::output))
      add_output(signature.outputs[i], copier.at(old), rules.result(old), b, timeline);
  }
  if (result.signature.outputs.empty()) fail("all its outputs are state");
  return timeline.finish();
}

}  // namespace

ir::Graph by_blocks(const ir::Graph& graph, const ir::Symbol& time, int64_t least, int64_t most) {
  if (draws_random(graph.signature)) fail("it draws random numbers, which would depend on the blocks");
  if (most == 0) fail("a block has no positions");
  walk(graph.body, [](const ir::Node& node) {
    const auto* call = node.as<ir::Call>();
    if (node.is<ir::Bind>() || (call != nullptr && !call->binds.empty()))
      fail("node {} cannot stream: it gives a size that depends on the data", quote(node.origin));
  });
  const ir::Graph shared = passes::share(graph, {});  // so that readers of one signal share its history
  ir::Graph draft;
  const Needs needs = build(shared, time, least, most, nullptr, draft);
  ir::Graph result;
  build(shared, time, least, most, &needs, result);
  return result;
}

}  // namespace mlpk::stream
