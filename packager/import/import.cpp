#include "packager/import/import.h"

#include <sys/stat.h>

#include <algorithm>

#include "formats/error.h"
#include "formats/onnx/model.h"
#include "formats/suggest.h"
#include "packager/import/onnx/translate.h"
#include "packager/import/tflite/translate.h"
#include "packager/ir/verifier.h"

namespace mlpk::import {
namespace {

using Names = std::vector<std::string>;

bool contains(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

void add_once(Names& names, const std::string& name) {
  if (!contains(names, name)) names.push_back(name);
}

// One function of a file that has been read, whatever its format.
struct Source {
  Model model;  // without its graph
  std::vector<DeclaredInput> inputs;
  Names outputs;
  std::function<ir::Graph(const Options&)> translate;
};

Source onnx_source(const std::string& path) {
  const auto model = std::make_shared<const onnx::Model>(onnx::read_model(path));
  Source source = {{.path = path, .external_files = model->external_files, .file = model->file},
                   declared_inputs(*model)};
  for (const onnx::ValueInfo& output : model->graph.outputs) source.outputs.push_back(output.name);
  source.translate = [=](const Options& options) { return translate(*model, path, options); };
  return source;
}

void add_tflite_sources(const std::string& path, std::vector<Source>& sources) {
  const auto model = std::make_shared<const tflite::Model>(tflite::read_model(map_file(path), path));
  for (const tflite::Signature& signature : model->signatures) {
    Source source = {{.path = path, .file = model->file}, lite::declared_inputs(*model, signature)};
    if (model->signatures.size() > 1) source.model.signature = signature.key;
    for (const tflite::NamedTensor& output : signature.outputs) source.outputs.push_back(output.name);
    source.translate = [=, &signature](const Options& options) {
      return lite::translate(*model, signature, path, options);
    };
    sources.push_back(std::move(source));
  }
}

// A pipe can be read only once, so there the name decides.
bool is_tflite(const std::string& path) {
  struct stat status = {};
  const bool is_regular = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  return path_extension(path) == ".tflite" || (is_regular && tflite::looks_like_model(map_file(path)));
}

std::vector<Source> read_sources(const std::vector<std::string>& paths) {
  std::vector<Source> sources;
  for (const std::string& path : paths) {
    if (is_tflite(path)) {
      add_tflite_sources(path, sources);
    } else {
      sources.push_back(onnx_source(path));
    }
  }
  return sources;
}

// What options can name in a set of models.
struct Nameable {
  Names dims;
  Names inputs;
  Names defaults;  // inputs with an initialiser
  Names outputs;

  void add(const Source& model) {
    for (const DeclaredInput& input : model.inputs) {
      add_once(input.has_default ? defaults : inputs, input.name);
      for (const DeclaredDim& dim : input.shape.value_or(std::vector<DeclaredDim>())) {
        if (!dim.name.empty()) add_once(dims, dim.name);
      }
    }
    for (const std::string& output : model.outputs) add_once(outputs, output);
  }
};

void check_name(std::string_view flag, const std::string& name, const Names& names, std::string_view kind) {
  if (contains(names, name)) return;
  fail("{} names {}, but the model has no such {}{}", flag, quote(name), kind,
       suggest_and_list(name, names, std::string(kind) + "s"));
}

void check_state(const std::vector<Source>& models, const std::string& output, const std::string& input) {
  for (const Source& model : models) {
    Nameable own;
    own.add(model);
    if (contains(own.outputs, output) && contains(own.inputs, input)) return;
  }
  fail("--state names the output {} and the input {}, but no one model has both", quote(output),
       quote(input));
}

void check_options(const std::vector<Source>& models, const Options& options) {
  Nameable all;
  for (const Source& model : models) all.add(model);
  for (const auto& [name, range] : options.dims) {
    if (all.dims.empty()) {
      fail(
          "--dim names {}, but the model's inputs have no named dimension\n"
          "  set one that has no name with --shape INPUT=SIZES",
          quote(name));
    }
    check_name("--dim", name, all.dims, "dimension");
  }
  for (const auto& [name, sizes] : options.shapes) check_name("--shape", name, all.inputs, "input");
  for (const auto& [name, tensor] : options.constants) {
    if (!contains(all.defaults, name)) check_name("--const", name, all.inputs, "input");
  }
  for (const auto& [output, input] : options.states) {
    if (!contains(all.outputs, output) && contains(all.inputs, output) && contains(all.outputs, input)) {
      fail("--state takes the output first\n  did you mean --state {}={}?", printable(input),
           printable(output));
    }
    check_name("--state", output, all.outputs, "output");
    check_name("--state", input, all.inputs, "input");
    if (options.constants.contains(input)) fail("input {} has both --const and --state", quote(input));
    check_state(models, output, input);
  }
}

}  // namespace

std::vector<Model> import_models(const std::vector<std::string>& paths, const Options& options) {
  std::vector<Source> sources = read_sources(paths);
  check_options(sources, options);

  std::vector<Model> models;
  std::string errors;
  for (Source& source : sources) {
    try {
      source.model.graph = source.translate(options);
      models.push_back(std::move(source.model));
      ir::verify(models.back().graph);
    } catch (const Error& error) {
      errors += (errors.empty() ? "" : "\n") + std::string(error.what());
    }
  }
  if (!errors.empty()) throw Error(errors);
  return models;
}

}  // namespace mlpk::import
