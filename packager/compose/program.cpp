#include "packager/compose/program.h"

#include <algorithm>

#include "formats/base/escape.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/data/npy.h"
#include "packager/compose/pipeline.h"
#include "packager/compose/streams.h"

namespace mlpk::compose {
namespace {

using Models = std::vector<import::Model>;

// For a file with several signatures, each of the user's vectors is KEY=FILE.
std::vector<std::string> vectors_for(const import::Model& model, const std::vector<std::string>& given,
                                     const Models& models) {
  std::vector<std::string> own;
  for (const std::string& text : given) {
    const auto is_named = [&](const import::Model& other) {
      return other.path == model.path && text.starts_with(other.signature + "=");
    };
    if (std::ranges::none_of(models, is_named)) {
      fail("{} has several signatures, so --test-vector takes SIGNATURE=FILE, but has {}", model.path,
           quote(text));
    }
    if (is_named(model)) own.push_back(text.substr(model.signature.size() + 1));
  }
  return own;
}

// A file with several signatures gives a function for each, named by its key. Among other files, the keys
// follow the file's own name.
std::vector<ModelFile> functions_of(const std::vector<ModelFile>& files, const Models& models) {
  std::vector<ModelFile> functions;
  for (const import::Model& model : models) {
    ModelFile function = *std::ranges::find(files, model.path, &ModelFile::path);
    if (!model.signature.empty()) {
      function.function = files.size() == 1 ? model.signature : function.function + "_" + model.signature;
      function.test_vectors = vectors_for(model, function.test_vectors, models);
    }
    function.function = stored_name(function.function);
    if (std::ranges::count(functions, function.function, &ModelFile::function) > 0) {
      fail("two models or signatures would give the function {}", quote(function.function));
    }
    functions.push_back(std::move(function));
  }
  return functions;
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

void Program::add_sources(const std::string& function, const tasks::Task& task) {
  for (const import::Model& model : task.models) add_source(function, model, {});
  for (const std::string& path : task.settings)
    add_source(function, {.path = path, .file = map_file(path), .format = "settings"}, {});
}

void Program::add_use(const std::string& internal, const std::string& user) {
  auto entry = std::ranges::find(internals, internal, &manifest::Internal::name);
  if (entry == internals.end()) entry = internals.insert(entry, {.name = internal});
  if (std::ranges::count(entry->used_by, user) == 0) entry->used_by.push_back(user);
}

Program from_folder(const tasks::Request& request, const std::vector<std::string>& test_vectors) {
  const tasks::Task task = tasks::make_task(request);
  const std::string& main = task.main->name;
  Program program;
  program.add_sources(main, task);
  std::vector<ir::FunctionPtr> publics = {task.main};
  for (const auto* others : {&task.pieces, &task.stages})
    publics.insert(publics.end(), others->begin(), others->end());
  for (ir::FunctionPtr& function : publics) {
    if (function != task.main) program.beside[function->name] = main;
    function = define_function(function->name, ir::Convention::Typed, forwarding_graph(function));
  }
  for (const std::string& text : test_vectors) {
    const std::string name = text.substr(0, text.find('='));
    const bool is_named = name != text && (name == main || program.beside.contains(name));
    program.test_vectors[is_named ? name : main].push_back(is_named ? text.substr(name.size() + 1) : text);
  }
  program.module = module_of(publics);
  return program;
}

Program from_models(const std::vector<ModelFile>& files, const import::Options& options) {
  std::vector<std::string> paths;
  for (const ModelFile& file : files) paths.push_back(file.path);
  Models models = import::import_models(paths, options);
  std::vector<std::string> dimensions;
  for (import::Model& model : models) apply_stream(model, options, dimensions);
  check_stream(options, dimensions);
  const std::vector<ModelFile> functions = functions_of(files, models);

  Program program;
  for (size_t i = 0; i < models.size(); ++i) {
    const std::string& name = functions[i].function;
    program.add_source(name, models[i], options);
    program.test_vectors[name] = functions[i].test_vectors;
    for (const std::string& local : models[i].local_functions) {
      if (std::ranges::count(functions, local, &ModelFile::function) == 0) program.add_use(local, name);
    }
    program.module.functions.push_back(
        define_function(name, ir::Convention::Typed, std::move(models[i].graph)));
  }
  return program;
}

}  // namespace mlpk::compose
