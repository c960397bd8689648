// The functions on pictures that settings for them bring.
#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "packager/compose/program.h"
#include "packager/ir/listing.h"
#include "packager/tasks/building.h"
#include "packager/tasks/picture.h"

namespace mlpk::compose {
namespace {

bool is_state(const ir::Signature& signature, size_t input) {
  return contains(signature.states, static_cast<int>(input), &ir::State::input);
}

// The inputs that callers see, with the settings that the manifest will have.
std::vector<manifest::Function> with_settings(const std::vector<ir::FunctionPtr>& functions,
                                              const PreprocessingByInput& choices) {
  auto all = mapped<manifest::Function>(functions, [](const ir::FunctionPtr& function) {
    manifest::Function own;
    for (size_t i = 0; i < function->signature().inputs.size(); ++i) {
      if (!is_state(function->signature(), i)) own.inputs.push_back(listed(function->signature().inputs[i]));
    }
    for (manifest::Port& input : own.inputs) input.name = stored_name(input.name);
    return own;
  });
  record_preprocessing(choices, all);
  return all;
}

}  // namespace

void add_picture_functions(Program& program, const PreprocessingByInput& choices, const Notes& note) {
  if (std::ranges::none_of(choices, [](const auto& entry) { return concerns_images(entry.second); })) return;
  std::vector<ir::FunctionPtr> publics = program.public_functions();
  const std::vector<manifest::Function> listings = with_settings(publics, choices);
  for (size_t index = 0; index < listings.size(); ++index) {
    const ir::FunctionPtr old = publics[index];
    const auto has_settings = [](const manifest::Port& input) {
      return input.preprocessing && concerns_images(*input.preprocessing);
    };
    if (program.beside.contains(old->name) || std::ranges::none_of(listings[index].inputs, has_settings))
      continue;

    // Both call one body.
    const ir::FunctionPtr body = define_function(old->name, ir::Convention::Internal, old->graph);
    ir::Graph described = tasks::chain({body});
    auto next = listings[index].inputs.begin();
    for (size_t i = 0; i < described.signature.inputs.size(); ++i) {
      if (!is_state(described.signature, i))
        described.signature.inputs[i].preprocessing = (next++)->preprocessing.value_or(spec::Preprocessing());
    }
    const std::string name = old->name + "_picture";
    try {
      if (contains(publics, name, [](const auto& function) { return function->name; }))
        fail("the package has another of that name");
      const ir::FunctionPtr made = tasks::on_pictures(
          name, define_function(old->name, ir::Convention::Internal, std::move(described)), note);
      publics.push_back(define_function(name, ir::Convention::Typed, made->graph));
    } catch (const Error& error) {
      note(fmt::format("there is no function {}: {}", quote(name), error.what()));
      continue;
    }
    publics[index] = define_function(old->name, ir::Convention::Typed, tasks::chain({body}));
    program.beside[name] = old->name;
  }
  program.module = module_of(publics);
}

}  // namespace mlpk::compose
