#include "packager/compose/program.h"

#include <algorithm>

#include "formats/base/escape.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/data/npy.h"
#include "packager/compose/by_function.h"
#include "packager/compose/streams.h"
#include "packager/tasks/building.h"

namespace mlpk::compose {
namespace {

// A signature's function is named by its key. Among several files, the file's own name comes first.
std::string function_name(const import::Model& model, bool is_only_file) {
  if (is_only_file) return model.signature.empty() ? "predict" : model.signature;
  return path_stem(model.path) + (model.signature.empty() ? "" : "_" + model.signature);
}

}  // namespace

std::vector<ir::FunctionPtr> Program::public_functions() const {
  std::vector<ir::FunctionPtr> functions = module.functions;
  std::erase_if(functions,
                [](const auto& function) { return function->convention != ir::Convention::Typed; });
  return functions;
}

manifest::Source& Program::add_source(const std::string& function, const import::Model& model,
                                      const import::Options& options) {
  manifest::Source source{.function = function,
                          .format = model.format,
                          .size = static_cast<int64_t>(model.file.size()),
                          .sha256 = sha256(model.file)};
  model_bytes += source.size;
  for (const std::string& path : model.external_files) {
    const Bytes data = map_file(path);
    source.external.push_back(sha256(data));
    model_bytes += static_cast<int64_t>(data.size());
  }
  for (const auto& [name, tensor] : options.constants) model_bytes += tensor.byte_count();
  for (const auto* constants : {&options.constants, &options.numbers}) {
    for (const auto& [name, tensor] : *constants) source.constants[name] = sha256(write_npy(tensor));
  }
  files.push_back(model.path);
  files.insert(files.end(), model.external_files.begin(), model.external_files.end());
  return sources.emplace_back(std::move(source));
}

void Program::add_file(const std::string& function, const std::string& path, const std::string& format) {
  add_source(function, {.path = path, .file = map_file(path), .format = format}, {});
}

void Program::add_sources(const std::string& function, const tasks::Task& task) {
  for (const import::Model& model : task.models) add_source(function, model, {});
  for (const std::string& path : task.settings) add_file(function, path, "settings");
}

void Program::add_test_vector(const std::string& text) {
  std::vector<std::string> names;
  for (const ir::FunctionPtr& function : public_functions()) {
    if (!beside.contains(function->name) || text.starts_with(function->name + "="))
      names.push_back(function->name);
  }
  const auto [function, path] =
      for_function(text, names, "with several functions --test-vector takes FUNCTION=FILE");
  test_vectors[function].push_back(path);
}

void Program::add_use(const std::string& internal, const std::string& user) {
  auto entry = std::ranges::find(internals, internal, &manifest::Internal::name);
  if (entry == internals.end()) entry = internals.insert(entry, {.name = internal});
  if (std::ranges::count(entry->used_by, user) == 0) entry->used_by.push_back(user);
}

Program from_folder(const tasks::Request& request) {
  const tasks::Task task = tasks::make_task(request);
  const std::string& main = task.main->name;
  Program program;
  program.add_sources(main, task);
  std::vector<ir::FunctionPtr> publics = {task.main};
  for (const auto* others : {&task.pieces, &task.stages})
    publics.insert(publics.end(), others->begin(), others->end());
  for (ir::FunctionPtr& function : publics) {
    if (function != task.main) program.beside[function->name] = main;
    function = define_function(function->name, ir::Convention::Typed, tasks::chain({function}));
  }
  program.module = module_of(publics);
  return program;
}

Program from_models(const std::vector<std::string>& paths, const import::Options& options) {
  std::vector<import::Model> models = import::import_models(paths, options);
  std::vector<std::string> dimensions;
  for (import::Model& model : models) apply_stream(model, options, dimensions);
  check_stream(options, dimensions);
  const auto names = mapped<std::string>(models, [&](const import::Model& model) {
    return stored_name(function_name(model, paths.size() == 1));
  });

  Program program;
  for (size_t i = 0; i < models.size(); ++i) {
    const std::string& name = names[i];
    if (contains(std::span(names).first(i), name))
      fail("two models or signatures would give the function {}", quote(name));
    program.add_source(name, models[i], options);
    for (const std::string& local : models[i].local_functions) {
      if (!contains(names, local)) program.add_use(local, name);
    }
    program.module.functions.push_back(
        define_function(name, ir::Convention::Typed, std::move(models[i].graph)));
  }
  return program;
}

}  // namespace mlpk::compose
