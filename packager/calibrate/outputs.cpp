#include "packager/calibrate/outputs.h"

#include <set>

#include "formats/base/suggest.h"
#include "packager/calibrate/model.h"
#include "packager/check/test_vectors.h"
#include "packager/passes/rebuild.h"

namespace mlpk::calibrate {
namespace {

// How a value stands to the layers. Later ones win where several meet.
enum class Descent : uint8_t { None, Smooth, Chosen };

Value maker_of(Value value) {
  value = behind_views(value);
  const auto* call = value.as<ir::Call>();
  if (call != nullptr && call->callee->has_body())
    return maker_of(call->callee->graph->body.results[value.index]);
  return value.is<ir::Cast>() ? maker_of(value.input(0)) : value;
}

Output output_of(const ir::Function& function, Value value, const std::string& name) {
  constexpr int64_t kManyClasses = 100;
  constexpr int64_t kManyWords = 16'384;  // which no hidden state is as wide as
  ir::Shape sizes = value.shape();
  while (!sizes.empty() && sizes.back() == 1) sizes.pop_back();
  const Value source = maker_of(value);
  const bool is_vector = std::ssize(sizes) - std::ranges::count(sizes, 1) == 1 || sizes.size() == 2;
  const bool is_embedding = is(source, ir::Fn::Div) || source.is<ir::Normalize>();
  const bool is_like_an_input = contains(function.signature().inputs, value.type(), &ir::Port::type);
  const auto* softmax = value.as<ir::Softmax>();
  const bool is_over_words =
      sizes.size() == 3 && sizes.back().lower() >= kManyWords && !sizes[1].is_constant();
  const bool are_scores = (is_vector && !is_embedding && !is_like_an_input) || is_over_words ||
                          (softmax != nullptr && softmax->axis == value.rank() - 1);
  const int64_t classes = are_scores && !sizes.empty() ? sizes.back().constant().value_or(0) : 0;
  if (classes > 0 && is_vector && source.is<ir::Softmax>()) return {name, classes, kBudgetForProbabilities};
  return {name, classes, classes >= kManyClasses ? kBudgetForLogits : kBudgetForValues};
}

class OutputFinder {
 public:
  OutputFinder(const ir::Module& module, std::vector<Output>& outputs) : outputs_(outputs) {
    for (const ir::FunctionPtr& function : module.functions) {
      for (const Layer& layer : layers_of(*function)) layers_.insert(layer.node);
      if (function->has_body()) describe(function->graph->body);
    }
  }

  void add(const ir::Function& function, const std::string& prefix) {
    const ir::Signature& signature = function.signature();
    for (const int i : check::public_outputs(signature)) {
      const Value result = function.graph->body.results[i];
      const std::string name = quote(prefix + signature.outputs[i].name);
      visit(function, result, is_measurable(result) ? name : "the floats behind " + name);
    }
  }

  std::map<const ir::Function*, passes::Edit> edits() const {
    std::map<const ir::Function*, passes::Edit> all;
    for (const ir::Function* function : hooked_) {
      all[function].value = [this](ir::Builder& b, Value old, Value value) {
        const auto found = hooks_.find(old);
        if (found == hooks_.end()) return value;
        const Hook hook{Hook::Kind::Output, found->second};
        if (outputs_[hook.index].is_forced) return alter(b, hook, value);
        watch(b, hook, value);
        return value;
      };
    }
    return all;
  }

 private:
  Descent descent(Value value) const {
    return descents_.contains(value) ? descents_.at(value) : Descent::None;
  }
  bool is_measurable(Value value) const {
    return descent(value) == Descent::Smooth && is_float(value.dtype());
  }

  static bool chooses(const ir::Node& node) {
    const auto* call = node.as<ir::Call>();
    if (call == nullptr) return node.is<ir::ArgReduce, ir::Sort, ir::Suppress, ir::Compact>();
    bool has_choice = !call->callee->has_body();
    walk(call->callee->graph->body, [&](const ir::Node& inner) { has_choice |= chooses(inner); });
    return has_choice;
  }

  void describe(const ir::Region& region) {
    for (const ir::Node* node : region.nodes) {
      Descent own = Descent::None;
      for (const Value input : dependencies(*node)) own = std::max(own, descent(input));
      if (own != Descent::None && chooses(*node)) own = Descent::Chosen;
      for (const ir::Region& inner : node->regions) {
        describe(inner);
        for (const Value result : inner.results) own = std::max(own, descent(result));
      }
      if (layers_.contains(node)) own = Descent::Smooth;
      const auto* call = node->as<ir::Call>();
      for (const Value result : results(*node)) {
        const Descent inner = call == nullptr ? Descent::None
                              : call->callee->has_body()
                                  ? descent(call->callee->graph->body.results[result.index])
                              : call->callee->parts.empty() ? Descent::None
                                                            : Descent::Chosen;
        descents_[result] = inner != Descent::None ? inner : own;
      }
    }
  }

  void visit(const ir::Function& function, Value value, const std::string& name) {
    if (descent(value) == Descent::None || !seen_.insert(value).second) return;
    if (is_measurable(value))
      return add_parts(function, value, hook(function, value, output_of(function, value, name)));
    if (const auto* call = value.as<ir::Call>()) {
      const ir::Function& callee = *call->callee;
      if (callee.has_body()) visit(callee, callee.graph->body.results[value.index], name);
      if (callee.parts.empty()) {
        for (const Value input : value.node->inputs) visit(function, input, name);
        return;
      }
      const ir::Function& decoder = *callee.parts[0];
      const Value logits = decoder.graph->body.results[0];
      hook(decoder, logits, {quote("logits"), logits.type().size().upper(), kBudgetForLogits, true});
      return;
    }
    for (const Value input : dependencies(*value.node)) visit(function, input, name);
    for (const ir::Region& region : value.node->regions) {
      for (const Value result : region.results) visit(function, result, name);
    }
  }

  size_t hook(const ir::Function& function, Value value, Output output) {
    const auto [entry, is_new] = hooks_.try_emplace(value, outputs_.size());
    if (is_new) outputs_.emplace_back();
    if (is_new || !output.whole) outputs_[entry->second] = std::move(output);
    hooked_.insert(&function);
    return entry->second;
  }

  // `function` may be a wrapper of the one that joins the parts.
  void add_parts(const ir::Function& function, Value value, size_t whole, bool is_part = false) {
    const Value source = behind_views(value);
    const auto* call = source.as<ir::Call>();
    if (call != nullptr && call->callee->has_body())
      return add_parts(*call->callee, call->callee->graph->body.results[source.index], whole, is_part);
    if (source.is<ir::Concat>()) {
      for (const Value part : source.node->inputs) add_parts(function, part, whole, true);
    } else if (is_part && is_measurable(value)) {
      outputs_[whole] = {outputs_[whole].name};
      hook(function, value, {.whole = whole});
    }
  }

  std::vector<Output>& outputs_;
  std::set<const ir::Node*> layers_;
  std::map<Value, Descent> descents_;
  std::set<Value> seen_;
  std::map<Value, size_t> hooks_;
  std::set<const ir::Function*> hooked_;
};

}  // namespace

ir::Module with_output_hooks(const ir::Module& module, const std::vector<std::string>& roots,
                             std::vector<Output>& outputs) {
  OutputFinder finder(module, outputs);
  for (const ir::FunctionPtr& function : public_functions(module, roots))
    finder.add(*function, roots.size() > 1 ? function->name + "." : "");
  return passes::rebuild(module, finder.edits());
}

}  // namespace mlpk::calibrate
