// Wraps the public functions in conversions, for --integer-io.
#include "packager/calibrate/rewrite.h"
#include "packager/check/test_vectors.h"
#include "packager/passes/rebuild.h"

namespace mlpk::calibrate {
namespace {

// `old` is its value in the model.
void make_integer(ir::Port& port, ir::Value old, const Model& model, const Grids& grids) {
  const auto site = model.site_at.find(old);
  if (site == model.site_at.end() || !model.sites[site->second].is_port) return;
  if (const std::optional<Grid>& grid = grids[site->second]) {
    port.type.dtype = DType::I8;
    port.quantization = {grid->step, grid->zero + INT8_MIN};
  }
}

ir::Graph wrapped(const ir::Graph& inner, ir::Signature signature) {
  ir::Graph graph{std::move(signature)};
  ir::Builder b(graph);
  ir::Values inputs =
      mapped<ir::Value>(graph.signature.inputs, [&](const ir::Port& port) { return b.parameter(port.type); });
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<ir::Affine> affine = graph.signature.inputs[i].quantization;
    if (affine && inner.signature.inputs[i].type.dtype == DType::F32)
      inputs[i] =
          b.dequantize(inputs[i], b.scalar(DType::F32, affine->scale), b.scalar(DType::I8, affine->zero));
  }
  ir::Values results = passes::Copier(inner, b).copy(inner.body, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<ir::Affine> affine = graph.signature.outputs[i].quantization;
    if (affine && results[i].dtype() == DType::F32) results[i] = b.quantize(results[i], *affine, DType::I8);
  }
  graph.body.results = results;
  return graph;
}

}  // namespace

ir::Module with_integer_ports(const ir::Module& module, const Model& model, const Grids& grids) {
  return passes::rebuild(module, [&](const ir::FunctionPtr& function) {
    if (function->convention != ir::Convention::Typed) return function;
    const ir::Region& old = public_functions(model.module, {function->name}).at(0)->graph->body;
    ir::Signature signature = function->signature();
    for (size_t i = 0; i < signature.inputs.size(); ++i)
      make_integer(signature.inputs[i], old.parameters[i], model, grids);
    for (const int i : check::public_outputs(signature))
      make_integer(signature.outputs[i], old.results[i], model, grids);
    return define_function(function->name, function->convention, wrapped(*function->graph, signature));
  });
}

}  // namespace mlpk::calibrate
