#include "packager/calibrate/trial.h"

#include "formats/base/spool.h"
#include "formats/base/suggest.h"
#include "packager/calibrate/model.h"
#include "packager/check/host_code.h"
#include "runtime/loader/tensor_call.h"

namespace mlpk::calibrate {
namespace {

// Variants add floats in different orders, and the ranges would follow. So this takes the one that nearly all
// processors have, and not the fastest.
target::Target host_target() {
  target::Target host = target::default_target();
  const auto usual = std::ranges::find(host.variants, "avx2", &target::Variant::name);
  host.variants = {usual != host.variants.end() && check::runs_natively(host, *usual) ? *usual
                                                                                      : host.variants.back()};
  return host;
}

}  // namespace

Trial::Trial(compose::Program program, const ir::Module& module, const std::vector<std::string>& roots,
             const package::BuildRequest& request, const std::string& destination) {
  program.module = module_of(public_functions(module, roots));
  program.c_modules.push_back(hook_module());
  program.beside.clear();
  program.internals.clear();
  package::BuildRequest own{.targets = {host_target()},
                            .compile = {.prefix = request.compile.prefix, .model_bytes = program.model_bytes},
                            .options = {.vectors = false,
                                        .preprocessing = request.options.preprocessing,
                                        .features = request.options.features},
                            .jobs = request.jobs};
  own.options.targets = {own.targets[0].name};
  const Spool spool(destination);
  OutputFile file(spool.path());
  manifest_ = package::build(program, own, file);
  file.commit();
  if (!manifest_.imports.empty())
    fail("calibration cannot run the import {}\n  quantise each model by itself, and then link the packages",
         quote(manifest_.imports[0].function.name));
  package_.emplace(spool.path(), mlpk_open_options{.flags = MLPK_OPEN_TRUST_WEIGHTS});
}

const manifest::Function& Trial::function(const std::string& name) const {
  return *find_named(manifest_.functions, name);
}

void Trial::run(const Sample& sample, const Listener& listener) const {
  try {
    Runner runner(package_.value());
    for (feed::Tensors& inputs : sample.calls()) {
      TensorCall call(runner, sample.function, std::move(inputs));
      listen(listener, [&] { call.run(); });
    }
  } catch (const LoaderError& error) {
    fail("the model refuses {}: {}", sample.name, error.what());
  }
}

}  // namespace mlpk::calibrate
