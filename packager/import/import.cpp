#include "packager/import/import.h"

#include <algorithm>

#include "formats/error.h"
#include "formats/onnx/model.h"
#include "formats/suggest.h"
#include "packager/import/onnx/translate.h"
#include "packager/ir/verifier.h"

namespace mlpk::import {
namespace {

using Names = std::vector<std::string>;

bool contains(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

void add_once(Names& names, const std::string& name) {
  if (!contains(names, name)) names.push_back(name);
}

// What options can name in a set of models.
struct Nameable {
  Names dims;
  Names inputs;
  Names defaults;  // inputs with an initialiser
  Names outputs;

  void add(const onnx::Model& model) {
    for (const DeclaredInput& input : declared_inputs(model)) {
      add_once(input.has_default ? defaults : inputs, input.name);
      for (const DeclaredDim& dim : input.shape.value_or(std::vector<DeclaredDim>())) {
        if (!dim.name.empty()) add_once(dims, dim.name);
      }
    }
    for (const onnx::ValueInfo& output : model.graph.outputs) add_once(outputs, output.name);
  }
};

void check_name(std::string_view flag, const std::string& name, const Names& names, std::string_view kind) {
  if (contains(names, name)) return;
  fail("{} names {}, but the model has no such {}{}", flag, quote(name), kind,
       suggest_and_list(name, names, std::string(kind) + "s"));
}

void check_state(const std::vector<onnx::Model>& models, const std::string& output,
                 const std::string& input) {
  for (const onnx::Model& model : models) {
    Nameable own;
    own.add(model);
    if (contains(own.outputs, output) && contains(own.inputs, input)) return;
  }
  fail("--state names the output {} and the input {}, but no one model has both", quote(output),
       quote(input));
}

void check_options(const std::vector<onnx::Model>& models, const Options& options) {
  Nameable all;
  for (const onnx::Model& model : models) all.add(model);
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
  std::vector<onnx::Model> sources;
  sources.reserve(paths.size());
  for (const std::string& path : paths) sources.push_back(onnx::read_model(path));
  check_options(sources, options);

  std::vector<Model> models;
  std::string errors;
  for (size_t i = 0; i < paths.size(); ++i) {
    try {
      models.push_back(
          {paths[i], translate(sources[i], paths[i], options), sources[i].external_files, sources[i].file});
      ir::verify(models.back().graph);
    } catch (const Error& error) {
      errors += (errors.empty() ? "" : "\n") + std::string(error.what());
    }
  }
  if (!errors.empty()) throw Error(errors);
  return models;
}

}  // namespace mlpk::import
