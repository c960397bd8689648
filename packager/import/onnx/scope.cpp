#include "packager/import/onnx/scope.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/context.h"
#include "packager/import/onnx/custom.h"
#include "packager/import/onnx/footprint.h"
#include "packager/import/onnx/rejoin.h"
#include "packager/import/onnx/schedule.h"
#include "packager/import/onnx/unsure_rank.h"

namespace mlpk::import {
namespace {

std::string domain_name(std::string_view domain) { return domain.empty() ? "ai.onnx" : printable(domain); }

void check_attribute_names(const onnx::Node& node) {
  std::set<std::string_view> names;
  for (const onnx::Attribute& attribute : node.attributes) {
    if (!names.insert(attribute.name).second)
      fail_unsupported("two attributes have the name {}", quote(attribute.name));
  }
}

[[noreturn]] void refuse_operator(const onnx::Node& node) {
  for (const auto& [name, reason, way_out] : kRefusedOperators) {
    if (node.domain.empty() && node.op_type == name)
      fail_unsupported("the operator is not supported: {}\n  {}", reason, way_out);
  }
  if (newest_opset(node.domain) == 0) {
    throw Unsupported(
        "the operator is not supported, nor is any of its domain\n"
        "  export the model with standard operators in its place, or give it a function under `operators` in "
        "mlpack.yaml");
  }
  throw Unsupported("the operator is not supported");
}

}  // namespace

Translation::Translation(const onnx::Model& source, const Options& given, Budget& file_budget)
    : TranslationBase(given, file_budget), model(source) {
  for (const onnx::Function& function : model.functions) {
    if (functions.try_emplace({function.domain, function.name, function.overload}, &function).second)
      continue;
    problems.push_back(
        {"two functions have the name " + quote(operator_name(function.domain, function.name))});
  }
}

Scope::Scope(Translation& translation)
    : translation_(translation), frame_{&translation.model.opsets}, ends_model_(true) {}

Scope::Scope(const Scope& caller, const Frame& frame, const Scope* outer)
    : translation_(caller.translation_), frame_(frame), outer_(outer), depth_(caller.depth_ + 1) {
  check_nesting(depth_);
  translation_.budget.spend_on_bytes(frame.prefix.size() + frame.attributes.size() * sizeof(onnx::Attribute));
}

void Scope::define(const std::string& name, std::optional<Datum> datum) {
  if (!name.empty()) names_[name] = std::move(datum);
}

std::optional<Datum> Scope::find(const std::string& name) const {
  if (name.empty()) return Datum();
  if (const auto entry = names_.find(name); entry != names_.end()) return entry->second;
  if (outer_ == nullptr) fail_unsupported("no input, initialiser or node gives the value {}", quote(name));
  return outer_->find(name);
}

const onnx::Function* Scope::find_function(const onnx::Node& node) const {
  const auto found = translation_.functions.find({node.domain, node.op_type, node.overload});
  return found == translation_.functions.end() ? nullptr : found->second;
}

int Scope::opset_of(const std::string& domain) const {
  for (const onnx::Opsets* opsets : {frame_.opsets, &translation_.model.opsets}) {
    const auto entry = opsets->find(domain);
    if (entry == opsets->end()) continue;
    if (entry->second < 1 || entry->second > newest_opset(domain)) {
      fail_unsupported("opset {} of {} is not supported\n  export the model with opset {} or older",
                       entry->second, domain_name(domain), newest_opset(domain));
    }
    return static_cast<int>(entry->second);
  }
  // Optimisers add nodes of other domains without always declaring them.
  if (domain.empty()) fail("the model names no opset of ai.onnx");
  return newest_opset(domain);
}

const Operator& Scope::find_row(const onnx::Node& node) const {
  const std::vector<const Operator*> rows = find_operators(node.domain, node.op_type);
  if (rows.empty()) refuse_operator(node);
  const int opset = opset_of(node.domain);
  std::string ranges;
  for (const Operator* row : rows) {
    const int last = row->last_opset == 0 ? newest_opset(node.domain) : row->last_opset;
    if (row->first_opset <= opset && opset <= last) return *row;
    ranges += fmt::format("{}{} to {}", ranges.empty() ? "" : " and ", row->first_opset, last);
  }
  fail_unsupported("the operator is supported in opsets {}, but the model has opset {}", ranges, opset);
}

std::string Scope::origin_of(const onnx::Node& node) const {
  if (!node.name.empty()) return frame_.prefix + node.name;
  return frame_.prefix + node.op_type + (node.outputs.empty() ? "" : ":" + node.outputs[0]);
}

std::string Scope::describe_node(const onnx::Node& node) const {
  return fmt::format("node {} ({})", quote(origin_of(node)),
                     printable(operator_name(node.domain, node.op_type)));
}

onnx::Node Scope::with_references_resolved(const onnx::Node& node) const {
  onnx::Node resolved = node;
  resolved.attributes.clear();
  for (const onnx::Attribute& attribute : node.attributes) {
    const auto* reference = std::get_if<onnx::AttributeReference>(&attribute.value);
    if (reference == nullptr) {
      resolved.attributes.push_back(attribute);
    } else if (const auto entry = frame_.attributes.find(reference->name);
               entry != frame_.attributes.end() && entry->second != nullptr) {
      const onnx::Attribute& given = *entry->second;
      translation_.budget.spend_on_bytes(footprint(given));
      resolved.attributes.push_back({attribute.name, given.value});
    }
  }
  return resolved;
}

Schedule Scope::paid_schedule(const onnx::Graph& graph) const {
  translation_.budget.spend_on_bytes(footprint(graph));
  return schedule(graph);
}

std::vector<Datum> Scope::import_graph(const onnx::Graph& graph) {
  Schedule order = paid_schedule(graph);
  used_ = std::move(order.used);
  for (const onnx::Initializer& initializer : graph.initializers) {
    if (is_used(initializer.name) && !names_.contains(initializer.name)) {
      define(initializer.name, constant_datum(translation_.builder, initializer.value, initializer.name));
    }
  }
  const std::string origin = translation_.builder.origin();
  for (std::span<const onnx::Node* const> rest = order.nodes; !rest.empty();) {
    translation_.budget.spend_on_node();
    rest = rest.subspan(import_next(graph, rest));
    translation_.budget.spend_on_graph();
  }
  translation_.builder.set_origin(origin);

  std::vector<Datum> outputs;
  for (const onnx::ValueInfo& output : graph.outputs) {
    std::optional<Datum> datum = find(output.name);
    if (!datum) throw Blocked();
    translation_.budget.spend_on_bytes(footprint(*datum));
    outputs.push_back(std::move(*datum));
  }
  return outputs;
}

size_t Scope::import_next(const onnx::Graph& graph, std::span<const onnx::Node* const> nodes) {
  const onnx::Node& first = *nodes[0];
  const bool is_branch = first.op_type == "If" && first.domain.empty();
  for (size_t count = 1;; count = std::min(count + 1 + count / 4, nodes.size())) {
    const Translation::Mark mark = translation_.mark();
    at_model_outputs_ = is_branch && ends_model_ && count == nodes.size();
    try {
      count == 1 ? import_node(first) : import_node(branch_over(graph, nodes, count));
      return count;
    } catch (const RanksDiffer& difference) {
      translation_.return_to(mark);
      if (is_branch && count < nodes.size()) continue;
      if (depth_ > 0) throw;
      translation_.problems.push_back({describe_node(first) + ": " + difference.what(), true});
      for (const std::string& name : first.outputs) define(name, std::nullopt);
      return 1;
    }
  }
}

void Scope::import_node(const onnx::Node& node) {
  std::vector<Datum> outputs;
  const auto import = [&] {
    std::vector<Datum> inputs;
    for (const std::string& name : node.inputs) {
      std::optional<Datum> datum = find(name);
      if (!datum) continue;
      translation_.budget.spend_on_bytes(footprint(*datum));
      inputs.push_back(std::move(*datum));
    }
    if (inputs.size() == node.inputs.size()) {
      outputs = build(with_references_resolved(node), inputs);
    } else {
      check_supported(node);
    }
  };
  translation_.attempt(import, [&] { return describe_node(node); });
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    define(node.outputs[i], i < outputs.size() ? std::optional(outputs[i]) : std::nullopt);
  }
}

std::vector<Datum> Scope::build(const onnx::Node& node, const std::vector<Datum>& inputs) {
  check_attribute_names(node);
  translation_.builder.set_origin(origin_of(node));
  translation_.budget.spend_on_bytes(translation_.builder.origin().size());
  const auto custom = translation_.options.operators.find(operator_name(node.domain, node.op_type));
  if (custom != translation_.options.operators.end())
    return import_custom(translation_.builder, custom->second, node, inputs);
  if (const onnx::Function* function = find_function(node)) return call_function(*function, node, inputs);
  const Operator& row = find_row(node);
  const auto& nodes = translation_.builder.graph().storage;
  const size_t before = nodes.size();
  const int opset = opset_of(node.domain);
  Context context(*this, node, row, opset, inputs);
  row.import(context);
  std::vector<Datum> outputs = context.finish();
  follow_unsure_rank(translation_, node, opset, inputs, std::span(nodes).subspan(before), outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].value)
      outputs[i].value = translation_.data_sizes.tightened(outputs[i].value, node.outputs[i]);
  }
  return outputs;
}

std::vector<Datum> Scope::call(const onnx::Graph& graph, const std::vector<Datum>& arguments) {
  Scope inner(*this, frame_, this);
  inner.ends_model_ = at_model_outputs_;
  std::set<std::string_view> initialized;
  for (const onnx::Initializer& initializer : graph.initializers) initialized.insert(initializer.name);
  translation_.budget.spend_on_bytes((graph.inputs.size() + initialized.size()) * sizeof(Datum));
  size_t given = 0;
  for (const onnx::ValueInfo& input : graph.inputs) {
    // Old files list a subgraph's initialisers among its inputs.
    const bool is_initializer = graph.inputs.size() != arguments.size() && initialized.contains(input.name);
    if (is_initializer) continue;
    if (given < arguments.size()) inner.define(input.name, arguments[given]);
    ++given;
  }
  if (given != arguments.size())
    fail("its subgraph takes {} inputs, but is given {}", given, arguments.size());
  std::vector<Datum> results = inner.import_graph(graph);
  for (const Datum& result : results) rule_out_unsure_rank(translation_, result);
  return results;
}

std::vector<Datum> Scope::call_function(const onnx::Function& function, const onnx::Node& node,
                                        const std::vector<Datum>& inputs) {
  const onnx::Graph& body = function.body;
  if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
    fail("the function has {} inputs and {} outputs, but the node has {} and {}", body.inputs.size(),
         body.outputs.size(), inputs.size(), node.outputs.size());
  }
  Frame frame = {&function.opsets, {}, origin_of(node) + "/", frame_.active};
  if (!frame.active.insert(&function).second) throw Unsupported("the function calls itself");
  for (const std::string& name : function.parameters) frame.attributes[name] = nullptr;
  for (const onnx::Attribute& attribute : function.defaults) frame.attributes[attribute.name] = &attribute;
  for (const onnx::Attribute& attribute : node.attributes) {
    if (!frame.attributes.contains(attribute.name)) {
      fail("the function has no attribute {}", quote(attribute.name));
    }
    frame.attributes[attribute.name] = &attribute;
  }
  Scope inner(*this, frame, nullptr);
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    inner.define(body.inputs[i].name, i < inputs.size() ? inputs[i] : Datum());
  }
  return inner.import_graph(body);
}

void Scope::check_supported(const onnx::Node& node) {
  if (translation_.options.operators.contains(operator_name(node.domain, node.op_type))) return;
  if (const onnx::Function* function = find_function(node)) {
    if (!translation_.checked.insert(function).second) return;
    Scope(*this, {&function->opsets, {}, origin_of(node) + "/"}, nullptr).check_supported(function->body);
    return;
  }
  find_row(node);
  for (const onnx::Graph* graph : subgraphs(node)) check_supported(*graph);
}

void Scope::check_supported(const onnx::Graph& graph) {
  for (const onnx::Node* node : paid_schedule(graph).nodes)
    translation_.attempt([&] { check_supported(*node); }, [&] { return describe_node(*node); });
}

}  // namespace mlpk::import
