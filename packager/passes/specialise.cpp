// Gives a call with constant arguments a copy of its callee that has those constants inside, where the other
// passes can fold them. Calls with the same constants share a copy.
#include <algorithm>

#include "packager/eval/known.h"
#include "packager/passes/passes.h"
#include "packager/passes/rebuild.h"

namespace mlpk::passes {
namespace {

// Beyond this many copies of a function, further calls pass their constants as any other argument.
constexpr size_t kMaxCopies = 8;

// A larger argument counts as a constant only if it is stored as one already.
constexpr int64_t kComputedElements = 4096;

using Constants = std::map<int, Tensor>;

class Specialiser {
 public:
  Specialiser(const ir::Module& module, const Options& options) : options_(options) {
    for (const ir::FunctionPtr& function : module.functions) {
      for (const ir::Node* node : calls_in(*function)) ++call_counts_[node->as<ir::Call>()->callee];
    }
  }

  ir::FunctionPtr version(const ir::FunctionPtr& function, const Constants& constants) {
    if (constants.empty() && calls_in(*function).empty()) return function;
    if (const Version* known = find(function, constants)) return known->function;

    eval::Known known(options_.model_bytes);
    Edit edit{.constants = constants};
    edit.call = [&](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
      const ir::FunctionPtr& callee = node.as<ir::Call>()->callee;
      const Constants inner = choose_constants(callee, inputs, known);
      return redirect(b, node, inputs, version(callee, inner), {.constants = inner});
    };
    ir::FunctionPtr copy =
        define_function(function->name, function->convention, rewrite(*function->graph, edit));
    versions_[function].push_back({constants, copy});
    return copy;
  }

 private:
  struct Version {
    Constants constants;
    ir::FunctionPtr function;
  };

  const Version* find(const ir::FunctionPtr& function, const Constants& constants) {
    const std::vector<Version>& versions = versions_[function];
    const auto found = std::ranges::find(versions, constants, &Version::constants);
    return found == versions.end() ? nullptr : &*found;
  }

  Constants choose_constants(const ir::FunctionPtr& callee, const ir::Values& inputs, eval::Known& known) {
    if (callee->convention != ir::Convention::Internal) return {};
    if (options_.optimize_size && call_counts_[callee] > 1) return {};
    Constants constants;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      // In the callee, a port's symbols would remain in the types of the nodes that read it.
      const std::optional<int64_t> count = callee->signature().inputs[i].type.size().constant();
      if (!count || inputs[i].type() != callee->signature().inputs[i].type) continue;
      if (*count > kComputedElements && !inputs[i].is<ir::Constant>()) continue;
      if (const std::optional<Tensor> value = known.constant(inputs[i])) constants[i] = *value;
    }
    return versions_[callee].size() < kMaxCopies || find(callee, constants) != nullptr ? constants
                                                                                       : Constants();
  }

  const Options& options_;
  std::map<ir::FunctionPtr, int> call_counts_;
  std::map<ir::FunctionPtr, std::vector<Version>> versions_;
};

}  // namespace

ir::Module specialise(const ir::Module& module, const Options& options) {
  Specialiser specialiser(module, options);
  std::vector<ir::FunctionPtr> publics;
  for (const ir::FunctionPtr& function : module.functions) {
    if (function->convention == ir::Convention::Typed) publics.push_back(specialiser.version(function, {}));
  }
  return module_of(publics);
}

}  // namespace mlpk::passes
