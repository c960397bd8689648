#include "packager/import/import.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/onnx/model.h"
#include "formats/package/preprocessing.h"
#include "packager/import/batch.h"
#include "packager/import/budget.h"
#include "packager/import/conditions.h"
#include "packager/import/onnx/custom.h"
#include "packager/import/onnx/schedule.h"
#include "packager/import/onnx/translate.h"
#include "packager/import/states.h"
#include "packager/import/tflite/translate.h"
#include "packager/import/translation.h"
#include "packager/ir/verifier.h"

namespace mlpk::import {
namespace {

using Names = std::vector<std::string>;

void drop_repeats(Names& names) {
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

// One function of a file that has been read, whatever its format.
struct Source {
  Model model;  // without its graph
  std::vector<DeclaredInput> inputs;
  Names outputs;
  Names values;
  std::set<std::string> operators;
  std::optional<int64_t> sample_rate;  // that its metadata states
  std::shared_ptr<Budget> budget;      // of the whole file
  std::function<ir::Graph(const Options&, Budget&)> translate;
};

Source onnx_source(const std::string& path) {
  refuse_model_folder(path);
  const auto model = std::make_shared<const onnx::Model>(onnx::read_model(map_file(path), path));
  Source source = {
      {.path = path, .external_files = model->external_files, .file = model->file, .format = "onnx"},
      declared_inputs(*model)};
  source.operators = operator_names(*model);
  for (const onnx::Function& function : model->functions) {
    if (source.operators.contains(operator_name(function.domain, function.name)))
      source.model.local_functions.push_back(function.name);
  }
  drop_repeats(source.model.local_functions);
  source.outputs = names_of(model->graph.outputs);
  int64_t nodes = 0;
  for (const onnx::Graph* graph : all_graphs(*model)) {
    for (const onnx::ValueInfo& input : graph->inputs) source.values.push_back(input.name);
    for (const onnx::Node& node : graph->nodes)
      std::ranges::copy(node.outputs, std::back_inserter(source.values));
    nodes += std::ssize(graph->nodes);
  }
  for (const auto& [key, text] : model->metadata) {
    const std::optional<Tensor> number = names_sample_rate(key) ? parse_number(text) : std::nullopt;
    if (number) source.sample_rate = number->as_int(0);
  }
  source.budget =
      std::make_shared<Budget>(static_cast<int64_t>(model->file.size()) + model->external_bytes, nodes);
  source.translate = [=](const Options& options, Budget& budget) {
    return translate(*model, path, options, budget);
  };
  return source;
}

void add_tflite_sources(const std::string& path, std::vector<Source>& sources) {
  const auto model = std::make_shared<const tflite::Model>(tflite::read_model(map_file(path), path));
  std::set<std::string> operators;
  int64_t nodes = 0;
  for (const tflite::Subgraph& graph : model->subgraphs) {
    for (const tflite::Operator& node : graph.operators) operators.insert(node.name);
    nodes += std::ssize(graph.operators);
  }
  const auto budget = std::make_shared<Budget>(static_cast<int64_t>(model->file.size()), nodes);
  for (const tflite::Signature& signature : model->signatures) {
    Source source = {{.path = path, .file = model->file, .format = "tflite"},
                     lite::declared_inputs(*model, signature)};
    source.operators = operators;
    if (model->signatures.size() > 1) source.model.signature = signature.key;
    source.outputs = names_of(signature.outputs);
    for (const tflite::Subgraph& graph : model->subgraphs) {
      for (const tflite::TensorInfo& tensor : graph.tensors) source.values.push_back(tensor.name);
    }
    source.budget = budget;
    source.translate = [=, &signature](const Options& options, Budget& spent) {
      return lite::translate(*model, signature, path, options, spent);
    };
    sources.push_back(std::move(source));
  }
}

// A pipe can be read only once, so there the name decides.
bool is_tflite(const std::string& path) {
  return path_extension(path) == ".tflite" || (file_exists(path) && tflite::looks_like_model(map_file(path)));
}

std::vector<Source> read_sources(const std::vector<std::string>& paths,
                                 const std::optional<std::string>& entry) {
  std::vector<Source> sources;
  for (const std::string& path : paths) {
    if (is_tflite(path)) {
      add_tflite_sources(path, sources);
    } else {
      sources.push_back(onnx_source(path));
    }
  }
  if (entry) std::erase_if(sources, [&](const Source& source) { return source.model.signature != *entry; });
  return sources;
}

Nameable nameable_in(std::span<const Source> models) {
  Nameable names;
  for (const Source& model : models) {
    for (const DeclaredInput& input : model.inputs) {
      (input.has_default ? names.defaults : names.inputs).push_back(input.name);
      for (const DeclaredDim& dim : input.shape.value_or(std::vector<DeclaredDim>())) {
        if (!dim.name.empty()) names.dims.push_back(dim.name);
      }
    }
    std::ranges::copy(model.outputs, std::back_inserter(names.outputs));
    std::ranges::copy(model.values, std::back_inserter(names.values));
    std::ranges::copy(model.operators, std::back_inserter(names.operators));
    if (!model.model.signature.empty()) names.entries.push_back(model.model.signature);
  }
  for (Names* list :
       {&names.dims, &names.inputs, &names.defaults, &names.outputs, &names.values, &names.operators})
    drop_repeats(*list);
  return names;
}

// A number becomes a tensor of the input's type, in which each free dimension is 1.
Options with_numbers_as_tensors(const Source& model, Options options) {
  for (const DeclaredInput& input : model.inputs) {
    if (!options.numbers.contains(input.name) || !input.dtype) continue;
    Extents shape;
    for (const DeclaredDim& dim : input.shape.value_or(std::vector<DeclaredDim>()))
      shape.push_back(dim.size.value_or(1));
    if (element_count(shape) != 1)
      fail("input {} has {} elements, so --const takes a file for it", quote(input.name),
           element_count(shape));
    try {
      options.constants[input.name] = converted(options.numbers.at(input.name), *input.dtype).reshaped(shape);
    } catch (const Error& error) {
      fail("--const for input {}: {}", quote(input.name), error.what());
    }
  }
  return options;
}

// A model states its rate in its metadata, or is told it through an input that --const may have bound.
void record_sample_rate(const Source& source, const Options& options, ir::Signature& signature) {
  constexpr int64_t kFewestSamples = 16;
  std::optional<int64_t> rate = source.sample_rate;
  for (const DeclaredInput& input : source.inputs) {
    const auto bound = options.constants.find(input.name);
    if (bound != options.constants.end() && names_sample_rate(input.name) && bound->second.size() == 1)
      rate = bound->second.as_int(0);
  }
  if (!rate || *rate < 1 || *rate > kMaxSampleRate) return;
  for (ir::Port& port : signature.outputs) {
    if (is_float(port.type.dtype) && port.type.size().upper() >= kFewestSamples)
      port.preprocessing.sample_rate = rate;
  }
  for (ir::Port& port : signature.inputs) {
    const bool holds_samples =
        is_float(port.type.dtype) || port.type.dtype == DType::I16 || port.quantization;
    if (holds_samples && port.type.size().upper() >= kFewestSamples) port.preprocessing.sample_rate = rate;
  }
}

ir::Graph import_function(const Source& source, const Options& given) {
  Options options = with_numbers_as_tensors(source, given);
  if (options.bind) return source.translate(options, *source.budget);
  Names notes;  // which wait, since a default that they announce may yet be refused
  options.note = [&](const std::string& text) { notes.push_back(text); };
  const auto flush_notes = [&] {
    if (given.note) std::ranges::for_each(notes, given.note);
  };
  const auto suggest = [&](std::vector<StatePair> pairs) {
    std::erase_if(pairs, [&](const StatePair& pair) { return options.constants.contains(pair.second); });
    if (options.states.empty() && !pairs.empty()) notes.push_back(suggest_states(pairs, source.outputs));
  };

  Meetings meetings;
  options.may_stretch = collect_into(meetings);
  const Budget unspent = *source.budget;
  ir::Graph graph;
  try {
    graph = source.translate(options, *source.budget);
  } catch (const Error&) {
    suggest(likely_states(source.outputs, names_of(source.inputs)));
    flush_notes();
    throw;
  }
  options.may_stretch = nullptr;
  const auto probe = [&](const Options& probing) {
    Budget budget = unspent;
    return source.translate(probing, budget);
  };
  let_sizes_stretch(meetings, options, probe, graph);
  ir::verify(graph);
  record_size_rules(graph);
  try {
    record_batch(source.inputs, options, probe, graph);
  } catch (const Error& error) {
    refuse_problems(source.model.path, {error.what()});
  }
  if (!options.stream && std::ssize(graph.signature.states) == (draws_random(graph.signature) ? 1 : 0))
    suggest(likely_states(graph));
  flush_notes();
  record_sample_rate(source, options, graph.signature);
  return graph;
}

void check_name(std::string_view flag, const std::string& name, const Names& names, std::string_view kind) {
  if (contains(names, name)) return;
  fail("{} names {}, but the model has no such {}{}", flag, quote(name), kind,
       suggest_and_list(name, names, std::string(kind) + "s"));
}

void check_state(const std::vector<Source>& models, const std::string& output, const std::string& input) {
  for (const Source& model : models) {
    const Nameable own = nameable_in({&model, 1});
    if (contains(own.outputs, output) && contains(own.inputs, input)) return;
  }
  fail("--state names the output {} and the input {}, but no one model has both", quote(output),
       quote(input));
}

void check_options(const std::vector<Source>& models, const Options& options) {
  const Nameable all = nameable_in(models);
  for (const auto& [name, range] : options.dims) {
    if (all.dims.empty()) {
      fail(
          "--dim names {}, but the model's inputs have no named dimension\n"
          "  set one that has no name with --shape INPUT=SIZES",
          quote(name));
    }
    check_name("--dim", name, all.dims, "dimension");
  }
  for (const auto& [name, most] : options.bounds) {
    if (name != kEveryValue && !contains(all.values, name))
      fail("--bound names {}, but the model has no such value{}", quote(name),
           did_you_mean(name, all.values));
  }
  for (const auto& [name, sizes] : options.shapes) check_name("--shape", name, all.inputs, "input");
  for (const auto* constants : {&options.constants, &options.numbers}) {
    for (const auto& [name, tensor] : *constants) {
      if (!contains(all.defaults, name)) check_name("--const", name, all.inputs, "input");
    }
  }
  for (const auto& [output, input] : options.states) {
    if (!contains(all.outputs, output) && contains(all.inputs, output) && contains(all.outputs, input)) {
      fail("--state takes the output first\n  did you mean --state {}={}?", printable(input),
           printable(output));
    }
    if (output.find('*') != std::string::npos && !contains(all.outputs, output))
      fail("--state has {}, which matches no output{}", quote(output),
           suggest_and_list(output, all.outputs, "outputs"));
    check_name("--state", output, all.outputs, "output");
    check_name("--state", input, all.inputs, "input");
    if (options.constants.contains(input) || options.numbers.contains(input))
      fail("input {} has both --const and --state", quote(input));
    check_state(models, output, input);
  }
}

}  // namespace

Nameable nameable_in(const std::string& path, const std::optional<std::string>& entry) {
  return nameable_in(read_sources({path}, entry));
}

void split_states(const Nameable& names, Options& options) {
  const auto fits = [&](const auto& state) {
    return contains(names.outputs, state.first) && contains(names.inputs, state.second);
  };
  for (auto& state : options.states) {
    const std::string text = state.first + "=" + state.second;
    for (size_t at = text.find('='); at != std::string::npos && !fits(state); at = text.find('=', at + 1)) {
      if (const std::pair other(text.substr(0, at), text.substr(at + 1)); fits(other)) state = other;
    }
  }
}

std::vector<Model> import_models(const std::vector<std::string>& paths, const Options& given) {
  std::vector<Source> sources = read_sources(paths, given.entry);
  Options options = given;
  if (!options.states.empty()) {
    const Nameable names = nameable_in(sources);
    split_states(names, options);
    options.states = expand_states(options.states, names.outputs);
  }
  check_options(sources, options);

  std::vector<Model> models;
  std::string errors;
  for (Source& source : sources) {
    try {
      source.model.graph = import_function(source, options);
      models.push_back(std::move(source.model));
    } catch (const Error& error) {
      errors += (errors.empty() ? "" : "\n") + std::string(error.what());
    }
  }
  if (!errors.empty()) throw Error(errors);
  return models;
}

}  // namespace mlpk::import
