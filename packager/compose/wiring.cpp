// Stages are visited in order, over a scope that holds the pipeline's inputs and each earlier output, both as
// STAGE.OUTPUT and as OUTPUT. An input that is not wired by hand takes the latest value of its own name. If
// there is none, it becomes an input of the pipeline.
#include "packager/compose/wiring.h"

#include <algorithm>
#include <set>

#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/data/tensor_file.h"
#include "packager/import/values.h"

namespace mlpk::compose {
namespace {

using Names = std::vector<std::string>;
using Named = std::pair<std::string, Source>;

class Wirer {
 public:
  Wirer(const SpecFile& file, std::vector<std::string>& files) : file_(file), files_(files) {}

  void add_stage(const spec::Stage& spec, const Place& place, const ir::FunctionPtr& callee) {
    Stage stage{spec.name.value_or(callee->name), callee, place};
    check_name(stage);
    const ir::Signature& signature = callee->signature();
    Names inputs;
    for (int i = 0; i < std::ssize(signature.inputs); ++i) {
      const bool is_state = contains(signature.states, i, &ir::State::input);
      if (!is_state) inputs.push_back(signature.inputs[i].name);
      stage.sources.push_back(is_state ? Source() : source_for(spec, place, signature.inputs[i].name));
    }
    for (const std::string_view key : {"inputs", "constants", "slide"}) {
      for (const std::string& name : place.keys_of(key))
        place[key][name].check_name(name, inputs, quote(full_name(*callee)) + " has", "input");
    }
    for (const auto& [name, count] : spec.slide) {
      const auto port = std::ranges::find(signature.inputs, name, &ir::Port::name);
      if (!port->type.size().is_constant() || count < 1 || count >= port->type.size().upper() ||
          spec.constants.contains(name)) {
        place["slide"][name].fail(
            "{} is {}\n  an input that slides is no constant, and has a fixed size that is more than what is "
            "new",
            quote(name), printable(to_string(port->type)));
      }
      stage.sources[port - signature.inputs.begin()].slide = count;
    }
    for (int i = 0; i < std::ssize(signature.outputs); ++i) {
      if (std::ranges::count(signature.states, i, &ir::State::output) > 0) continue;
      const std::string& name = signature.outputs[i].name;
      const int index = static_cast<int>(wiring_.stages.size());
      const std::string qualified = stage.name + "." + name;
      const auto is_another = [&](const auto& entry) {
        return entry.second.name == qualified && entry.second.stage != index;
      };
      if (std::ranges::any_of(available_, is_another))
        place["name"].fail("{} would name the outputs of two stages\n  give one another `name`",
                           quote(qualified));
      available_.push_back({name, {Source::Kind::Stage, qualified, index}});
    }
    wiring_.stages.push_back(std::move(stage));
  }

  Wiring finish(const spec::FunctionSpec& spec, const Place& place) && {
    for (const std::string& name : place.keys_of("outputs")) {
      const Place at = place["outputs"][name];
      const Source source = named(spec.outputs.at(name), at);
      if (!is_known(source.name)) refuse_name(source.name, at);
      wiring_.outputs.emplace_back(name, source);
    }
    if (spec.outputs.empty()) {
      for (const auto& [name, source] : available_) {
        if (source.stage == std::ssize(wiring_.stages) - 1) wiring_.outputs.emplace_back(name, source);
      }
    }
    refuse_unused_stages();
    return std::move(wiring_);
  }

 private:
  void check_name(const Stage& stage) const {
    const Place place = stage.place["name"];
    if (stage.name.size() > kMaxNameBytes) place.fail("a stage's name may have {} bytes", kMaxNameBytes);
    if ((stage.name + ".").starts_with(kInputPrefix))
      place.fail("no stage can be called {}\n  give it another `name`", quote(stage.name));
    if (std::ranges::count(wiring_.stages, stage.name, &Stage::name) > 0)
      place.fail("two stages are called {}\n  give one another `name`", quote(stage.name));
  }

  Source source_for(const spec::Stage& spec, const Place& place, const std::string& input) {
    if (spec.constants.contains(input)) {
      const Place at = place["constants"][input];
      if (spec.inputs.contains(input)) at.fail("{} is under both `inputs` and `constants`", quote(input));
      return constant(spec.constants.at(input), input, at);
    }
    Source source = spec.inputs.contains(input) ? named(spec.inputs.at(input), place["inputs"][input])
                                                : latest(input).value_or(own_input(input));
    if (!is_known(source.name))
      available_.emplace(available_.begin(), source.name.substr(kInputPrefix.size()), source);
    return source;
  }

  Source constant(const std::string& text, const std::string& input, const Place& place) const {
    if (const std::optional<Tensor> number = import::parse_number(text))
      return {.kind = Source::Kind::Number, .name = text, .constant = *number};
    const std::string path = files_.emplace_back(file_.existing(text, place));
    return {.kind = Source::Kind::File, .name = text, .constant = place.around([&] {
              return read_tensor_file(path, input).tensor;
            })};
  }

  static Source own_input(const std::string& name) {
    return {Source::Kind::Input, std::string(kInputPrefix) + name};
  }

  bool is_known(const std::string& qualified) const {
    return std::ranges::any_of(available_, [&](const auto& entry) { return entry.second.name == qualified; });
  }

  std::optional<Source> latest(const std::string& name) const {
    const auto entry = std::ranges::find(available_.rbegin(), available_.rend(), name, &Named::first);
    return entry == available_.rend() ? std::nullopt : std::optional(entry->second);
  }

  Source named(const std::string& text, const Place& place) const {
    for (const auto& [name, source] : available_) {
      if (source.name == text) return source;
    }
    if (const std::optional<Source> source = latest(text)) return *source;
    if (!text.starts_with(kInputPrefix) || text == kInputPrefix) refuse_name(text, place);
    return own_input(text.substr(kInputPrefix.size()));
  }

  [[noreturn]] void refuse_name(const std::string& text, const Place& place) const {
    Names names;
    for (const auto& [name, source] : available_) names.push_back(source.name);
    Names close = names;
    for (const auto& [name, source] : available_) close.push_back(name);
    place.fail(
        "no earlier stage gives {}{}{}\n  a stage can also take a new input of the pipeline, as input.NAME",
        quote(text), did_you_mean(text, close), names.empty() ? "" : list_line("values so far", names));
  }

  // Wiring by name would otherwise turn a difference of names into an idle stage and a stray input.
  void refuse_unused_stages() const {
    std::set<std::optional<int>> used;
    for (const auto& [name, source] : wiring_.outputs) used.insert(source.stage);
    for (const Stage& stage : wiring_.stages) {
      for (const Source& source : stage.sources) used.insert(source.stage);
    }
    for (const auto& [name, source] : available_) {
      if (!source.stage || used.contains(source.stage)) continue;
      const Stage& stage = wiring_.stages[*source.stage];
      stage.place.fail("nothing uses the outputs of the stage {}{}\n  or list {} under `outputs`",
                       quote(stage.name), likely_use(source), quote(source.name));
    }
  }

  std::string likely_use(const Source& unused) const {
    for (const Stage& later : std::span(wiring_.stages).subspan(unused.stage.value() + 1)) {
      for (size_t i = 0; i < later.sources.size(); ++i) {
        if (later.sources[i].kind != Source::Kind::Input) continue;
        return fmt::format("\n  did you mean to give the stage {} `inputs: {{{}: {}}}`?", quote(later.name),
                           printable(later.callee->signature().inputs[i].name), printable(unused.name));
      }
    }
    return "\n  remove it";
  }

  const SpecFile& file_;
  std::vector<std::string>& files_;
  Wiring wiring_;
  std::vector<Named> available_;  // with their short names; inputs come first
};

}  // namespace

Wiring wire(const SpecFile& file, const spec::FunctionSpec& pipeline, const Place& place,
            const std::vector<ir::FunctionPtr>& callees, std::vector<std::string>& files) {
  Wirer wirer(file, files);
  for (size_t i = 0; i < callees.size(); ++i)
    wirer.add_stage(pipeline.pipeline[i], place["pipeline"].item(i), callees[i]);
  return std::move(wirer).finish(pipeline, place);
}

}  // namespace mlpk::compose
