#include "packager/ir/function.h"

#include <array>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::ir {
namespace {

void add_with_callees(const FunctionPtr& function, std::set<const Function*>& seen, Module& module) {
  if (!seen.insert(function.get()).second) return;
  for (const Node* node : calls_in(*function)) add_with_callees(node->as<Call>()->callee, seen, module);
  for (const FunctionPtr& part : function->parts) add_with_callees(part, seen, module);
  module.functions.push_back(function);
}

std::string ports_text(const std::vector<Port>& ports) {
  return joined(ports, ", ",
                [&](const Port& port) { return fmt::format("{}: {}", port.name, to_string(port.type)); });
}

}  // namespace

std::string_view name(Convention convention) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"typed", "packed", "internal", "extern", "builtin", "part"});
  return kNames[static_cast<size_t>(convention)];
}

FunctionPtr define_function(std::string name, Convention convention, std::shared_ptr<const Graph> graph) {
  Function function{.name = std::move(name), .convention = convention, .graph = std::move(graph)};
  MLPK_ASSERT(function.has_body());
  function.is_opaque = false;
  for (const Node* node : calls_in(function)) function.is_opaque |= node->as<Call>()->callee->is_opaque;
  return std::make_shared<const Function>(std::move(function));
}

FunctionPtr define_function(std::string name, Convention convention, Graph graph) {
  return define_function(std::move(name), convention, std::make_shared<const Graph>(std::move(graph)));
}

Module module_of(const std::vector<FunctionPtr>& roots) {
  Module module;
  std::set<const Function*> seen;
  for (const FunctionPtr& root : roots) add_with_callees(root, seen, module);
  return module;
}

std::vector<const Node*> calls_in(const Function& function) {
  std::vector<const Node*> calls;
  walk(function.graph->body, [&](const Node& node) {
    if (node.is<Call>()) calls.push_back(&node);
  });
  return calls;
}

std::string full_name(const Function& function) {
  return function.package.empty() ? function.name : function.package + "." + function.name;
}

std::string signature_text(const Function& function) {
  return printable(fmt::format("{}({}) -> ({})", full_name(function), ports_text(function.signature().inputs),
                               ports_text(function.signature().outputs)));
}

Type type_at_call(const Call& call, const Type& type) {
  Type result = type;
  for (Dim& dim : result.shape) {
    dim = dim.substitute([&](const Symbol& symbol) {
      return symbol.id < std::ssize(call.dims) ? call.dims[symbol.id] : Dim(call.binds.at(symbol.id));
    });
  }
  return result;
}

}  // namespace mlpk::ir
