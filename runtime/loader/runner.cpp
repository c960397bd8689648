#include "runtime/loader/runner.h"

#include <algorithm>
#include <cstddef>

#include "formats/base/suggest.h"
#include "runtime/loader/diagnosis.h"
#include "runtime/loader/failure.h"

namespace mlpk::loader {

Instance::Instance(const Wiring& wiring, mlpk_options options)
    : package_(wiring.package),
      code_(wiring.code),
      module_(code_->module),
      instance_((module_->instance_bytes + sizeof(int64_t) - 1) / sizeof(int64_t)) {
  if (options.weights != nullptr) {
    refuse(MLPK_ERROR_ARGUMENT, "mlpk_options.weights must be null: the loader uses the weights of {}",
           package_->origin());
  }
  options.weights = code_->weights;
  if (options.threads > 1 && options.parallel_for == nullptr) start_pool(options);

  const size_t bytes = mlpk_workspace_bytes(module_, options.threads);
  void* workspace = workspace_.emplace(bytes, "the workspace").data();
  if (options.misfit == nullptr) options.misfit = &own_misfit_;
  misfit_ = options.misfit;
  mlpk_options known = options;
  mlpk_pass_options(&known, &options, module_);
  const int status = module_->init(instance_.data(), workspace, bytes, &known);
  if (status != MLPK_OK) refuse_set_up(status, options);
  for (const Wiring::Slot& slot : wiring.slots) bind(slot, options);
}

// Callees share the threads, since no kernel is running while an import is called. To the profile hook, that
// call is one step.
void Instance::bind(const Wiring::Slot& slot, mlpk_options options) {
  const mlpk_module& module = *slot.callee->code->module;
  options.weights = nullptr;
  options.profile = nullptr;
  const auto is_chosen = [&](const char* name) { return mlpk_names_equal(name, options.variant) != 0; };
  if (options.variant != nullptr &&
      std::none_of(module.variants, module.variants + module.variant_count, is_chosen))
    options.variant = nullptr;
  Instance& callee = *(callees_[slot.import] = std::make_unique<Instance>(*slot.callee, options));

  const bool has_slot = module_->size >= offsetof(mlpk_module, bind) + sizeof(mlpk_bind) &&
                        module_->bind != nullptr && slot.import < module_->import_count;
  const mlpk_slot filled = {module.functions[slot.function], callee.instance_.data(), module.reset};
  if (!has_slot || module_->bind(instance_.data(), slot.import, &filled) != MLPK_OK) {
    refuse(MLPK_ERROR_IMPORT,
           "the code of {} does not take {} from {}, although their manifests agree\n  build both again",
           package_->origin(), quote(manifest::qualified_name(package_->linkage().imports[slot.import])),
           callee.package_->origin());
  }
}

void Instance::refuse_if_unbound(size_t index) const {
  const manifest::Function& function = package_->listing().details(index);
  for (const int64_t import : function.imports) {
    if (callees_.contains(import)) continue;
    refuse(MLPK_ERROR_IMPORT,
           "{} of {} imports {}, which is not bound\n"
           "  look the function up in a session (mlpk/session.h), or merge the packages with `mlpack link`",
           printable(function.name), package_->origin(),
           quote(manifest::qualified_name(package_->linkage().imports[import])));
  }
}

void Instance::start_pool(mlpk_options& options) {
  if (options.threads > MLPK_POOL_MAX_THREADS) {
    refuse(MLPK_ERROR_ARGUMENT, "{} threads were asked for, and the most is {}", options.threads,
           MLPK_POOL_MAX_THREADS);
  }
  pool_.reset(mlpk_pool_create(options.threads));
  if (!pool_)
    refuse(MLPK_ERROR_IO, "the system refused to start {} threads\n  ask for fewer", options.threads);
  options.pool = pool_.get();
  options.parallel_for = mlpk_pool_run;
}

void Instance::refuse_set_up(int status, const mlpk_options& options) const {
  const std::string& origin = package_->origin();
  const std::vector<std::string> variants(module_->variants, module_->variants + module_->variant_count);
  if (status == MLPK_ERROR_NAME && options.variant != nullptr) {
    refuse(status, "{} has no variant {}{}", origin, quote(options.variant),
           suggest_and_list(options.variant, variants, "variants"));
  }
  if (status == MLPK_ERROR_CPU) {
    const std::string what =
        options.variant == nullptr ? "any variant" : "the variant " + quote(options.variant);
    refuse(status, "this CPU cannot run {} of {}{}", what, origin, list_line("variants", variants));
  }
  if (status == MLPK_ERROR_ARGUMENT && options.weights == nullptr) {
    refuse(status,
           "cannot set up {}: it has no weights, or mlpk_options has an unknown field set\n"
           "  in place of a package's code.so use the package, or `mlpack extract --shared`",
           origin);
  }
  refuse(status, "cannot set up {}: {}\n  mlpk_options starts from all zeros", origin,
         mlpk_status_text(status));
}

const char* Instance::variant() const {
  return static_cast<const mlpk_instance*>(static_cast<const void*>(instance_.data()))->options.variant;
}

void Instance::call(const char* function, const Arguments& arguments, bool with_data) {
  const size_t index = package_->listing().find(function);
  const auto entry = with_data ? module_->functions[index]->call : module_->functions[index]->output_shapes;
  if (with_data) *misfit_ = {};
  const int status = entry(instance_.data(), arguments.inputs, arguments.input_count, arguments.outputs,
                           arguments.output_count);
  if (status == MLPK_OK) return;
  if (status == MLPK_ERROR_IMPORT) refuse_if_unbound(index);
  throw Failure(status, diagnose({.status = status,
                                  .function = module_->functions[index],
                                  .details = &package_->listing().details(index),
                                  .instance = instance_.data(),
                                  .arguments = arguments,
                                  .with_data = with_data,
                                  .misfit = with_data ? *misfit_ : mlpk_misfit{}}));
}

}  // namespace mlpk::loader
