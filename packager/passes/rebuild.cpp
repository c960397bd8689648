#include "packager/passes/rebuild.h"

#include <algorithm>

#include "formats/base/error.h"

namespace mlpk::passes {
namespace {

using Edits = std::map<const ir::Function*, Edit>;

ir::Module rebuild_all(const ir::Module& module, const Edits& edits, const Replace& replace) {
  const auto edit_of = [&](const ir::FunctionPtr& function) {
    return edits.contains(function.get()) ? edits.at(function.get()) : Edit();
  };
  std::map<ir::FunctionPtr, ir::FunctionPtr> successors;
  const auto callee_changed = [&](const ir::Node* node) {
    return successors.at(node->as<ir::Call>()->callee) != node->as<ir::Call>()->callee;
  };

  ir::Module result;
  std::set<ir::FunctionPtr> listed;
  for (const ir::FunctionPtr& old : module.functions) {
    ir::FunctionPtr function = old;
    Edit edit = edit_of(old);
    MLPK_ASSERT(old->convention == ir::Convention::Internal || !edit.changes_signature());
    if (edit.changes_signature() || edit.node || edit.rule || edit.value ||
        std::ranges::any_of(calls_in(*old), callee_changed)) {
      edit.call = [&](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
        const ir::FunctionPtr& callee = node.as<ir::Call>()->callee;
        return redirect(b, node, inputs, successors.at(callee), edit_of(callee));
      };
      function = define_function(old->name, old->convention, rewrite(*old->graph, edit));
    }
    if (!old->parts.empty()) {
      ir::Function driver = *old;
      for (ir::FunctionPtr& part : driver.parts) part = successors.at(part);
      if (driver.parts != old->parts) function = std::make_shared<const ir::Function>(std::move(driver));
    }
    if (replace && function->has_body()) function = replace(function);
    successors[old] = function;
    if (listed.insert(function).second) result.functions.push_back(function);
  }
  return result;
}

}  // namespace

ir::Module rebuild(const ir::Module& module, const Replace& replace) {
  return rebuild_all(module, {}, replace);
}

// An edit may call a function that the module lacked.
ir::Module rebuild(const ir::Module& module, const Edits& edits) {
  return module_of(rebuild_all(module, edits, {}).functions);
}

ir::Values redirect(ir::Builder& b, const ir::Node& call, const ir::Values& inputs,
                    const ir::FunctionPtr& callee, const Edit& edit) {
  ir::Call op = *call.as<ir::Call>();
  op.callee = callee;
  ir::Values arguments;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!edit.constants.contains(i) && !edit.dropped_inputs.contains(i)) arguments.push_back(inputs[i]);
  }
  std::vector<ir::Type> types;
  for (int i = 0; i < std::ssize(call.types); ++i) {
    if (!edit.dropped_outputs.contains(i)) types.push_back(call.types[i]);
  }
  const ir::Node& node = b.add(std::move(op), std::move(arguments), std::move(types));
  ir::Values results(call.types.size());
  for (int i = 0, next = 0; i < std::ssize(results); ++i) {
    if (!edit.dropped_outputs.contains(i)) results[i] = node.result(next++);
  }
  return results;
}

}  // namespace mlpk::passes
