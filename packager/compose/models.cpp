#include "packager/compose/models.h"

#include "formats/base/suggest.h"
#include "formats/data/tensor_file.h"
#include "packager/compose/streams.h"
#include "packager/import/states.h"

namespace mlpk::compose {
namespace {

using Names = std::vector<std::string>;

void add_all(Names& names, const Names& more) {
  for (const std::string& name : more) {
    if (!contains(names, name)) names.push_back(name);
  }
}

import::Nameable names_in(const std::string& path, const spec::FunctionSpec& spec, const Place& place) {
  import::Nameable names = place["model"].around([&] { return import::nameable_in(path, std::nullopt); });
  if (names.entries.empty() && spec.entry)
    place["entry"].fail("{} has only one signature\n  drop `entry`", quote(path));
  if (names.entries.empty()) return names;
  if (!spec.entry) {
    place["model"].fail("{} has several signatures\n  choose one with `entry`{}", quote(path),
                        list_line("signatures", names.entries));
  }
  place["entry"].check_name(*spec.entry, names.entries, "the model has", "signature");
  return import::nameable_in(path, spec.entry);
}

void add_constants(const SpecFile& file, const spec::FunctionSpec& spec, const Place& place,
                   import::Options& options, Names& files) {
  for (const auto& entry : spec.constants) {
    const auto& [input, text] = entry;
    const Place at = place["constants"][input];
    options.constants.erase(input);
    options.numbers.erase(input);
    if (const std::optional<Tensor> number = import::parse_number(text)) {
      options.numbers[input] = *number;
    } else {
      const std::string path = files.emplace_back(file.existing(text, at));
      options.constants[input] = at.around([&] { return read_tensor_file(path, entry.first).tensor; });
    }
  }
}

}  // namespace

import::Options SharedOptions::fitting(const import::Nameable& names) {
  import::split_states(names, options_);
  import::Options options = options_;
  const auto is_no_input = [&](const auto& entry) {
    return !contains(names.inputs, entry.first) && !contains(names.defaults, entry.first);
  };
  std::erase_if(options.dims, [&](const auto& entry) { return !contains(names.dims, entry.first); });
  std::erase_if(options.shapes, [&](const auto& entry) { return !contains(names.inputs, entry.first); });
  std::erase_if(options.bounds, [&](const auto& entry) {
    return entry.first != import::kEveryValue && !contains(names.values, entry.first);
  });
  for (const auto& [value, most] : options.bounds) add_all(seen_.values, {value});
  std::erase_if(options.constants, is_no_input);
  std::erase_if(options.numbers, is_no_input);
  std::erase_if(options.states, [&](const auto& state) {
    const auto [output, input] = import::expand_states({state}, names.outputs)[0];
    return !contains(names.outputs, output) || !contains(names.inputs, input);
  });
  add_all(seen_.dims, names.dims);
  add_all(seen_.inputs, names.inputs);
  add_all(seen_.defaults, names.defaults);
  for (const auto& [output, input] : options.states) states_.insert(output);
  return options;
}

import::Options SharedOptions::for_task() {
  add_all(seen_.values, {tasks::kTextBound});
  return {.note = options_.note, .bounds = options_.bounds};
}

void SharedOptions::saw_dimensions(const ir::Signature& signature) {
  for (const ir::Symbol& symbol : signature.symbols) add_all(seen_.dims, {symbol.name});
}

void SharedOptions::check_all_used(const Place& root) const {
  for (const auto& [name, range] : options_.dims)
    root["dims"][name].check_name(name, seen_.dims, "the package has", "dimension");
  root.around([&] { check_stream(options_, free_dimensions); });
  for (const auto& [name, most] : options_.bounds) {
    if (name != import::kEveryValue)
      root["bounds"][name].check_name(name, seen_.values, "the package has", "value");
  }
  for (const auto& [name, shape] : options_.shapes)
    root["shapes"][name].check_name(name, seen_.inputs, "the package has", "model input");
  for (const auto* constants : {&options_.constants, &options_.numbers}) {
    for (const auto& [name, tensor] : *constants) {
      if (!contains(seen_.defaults, name))
        root["constants"][name].check_name(name, seen_.inputs, "the package has", "model input");
    }
  }
  for (const auto& [output, input] : options_.states) {
    if (states_.contains(output)) continue;
    root["states"][output].fail("no model has both the output {} and the input {}", quote(output),
                                quote(input));
  }
}

import::Model import_model(const SpecFile& file, const std::string& function,
                           const std::map<std::string, ir::FunctionPtr>& operators, SharedOptions& shared,
                           Program& program) {
  const spec::FunctionSpec& spec = file.spec.functions.at(function);
  const Place place = file.root()["functions"][function];
  const std::string path = file.existing(spec.model.value_or(""), place["model"]);
  const import::Nameable names = names_in(path, spec, place);
  for (const auto& [name, callee] : operators)
    place["operators"][name].check_name(name, names.operators, "the model has", "operator");

  import::Options options = shared.fitting(names);
  options.entry = spec.entry;
  options.operators = operators;
  options.dims = with_own_dims(options.dims, spec.dims, place);
  for (const auto& entry : spec.shapes) {
    options.shapes[entry.first] =
        place["shapes"][entry.first].around([&] { return import::parse_shape(entry.second, entry.first); });
  }
  add_constants(file, spec, place, options, program.files);
  std::erase_if(options.states, [&](const auto& state) { return spec.states.contains(state.first); });
  options.states.insert(options.states.end(), spec.states.begin(), spec.states.end());
  if (options.note)
    options.note = [&place, note = options.note](const std::string& text) { note(place.locate_flags(text)); };

  import::Model model = std::move(place.around([&] { return import::import_models({path}, options); }).at(0));
  place.around([&] { apply_stream(model, options, shared.free_dimensions); });
  manifest::Source& source = program.add_source(function, model, options);
  source.shapes = spec.shapes;
  source.dims = spec.dims;
  source.states = spec.states;
  return model;
}

tasks::Task read_task(const SpecFile& file, const std::string& function, tasks::Request request) {
  const Place place = file.root()["functions"][function]["task"];
  spec::TaskSpec& spec = request.spec;
  for (const auto& [key, path] : {std::pair("folder", &spec.folder),
                                  {"model", &spec.model},
                                  {"encoder", &spec.encoder},
                                  {"config", &spec.config},
                                  {"tokenizer", &spec.tokenizer},
                                  {"preprocessor", &spec.preprocessor},
                                  {"generation", &spec.generation},
                                  {"chat_template", &spec.chat_template}}) {
    if (*path) *path = file.existing(path->value_or(""), place[key]);
  }
  if (const Notes note = request.options.note)
    request.options.note = [&place, note](const std::string& text) { note(place.locate_flags(text)); };
  return place.around([&] { return tasks::make_task(request); });
}

}  // namespace mlpk::compose
