// From an mlpack.yaml to a program: each entry becomes a function, after those that it calls.
#include <algorithm>

#include "formats/base/escape.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "packager/compose/imports.h"
#include "packager/compose/models.h"
#include "packager/compose/pipeline.h"
#include "packager/ctext/names.h"
#include "packager/import/states.h"
#include "packager/ir/rows.h"
#include "packager/tasks/building.h"

namespace mlpk::compose {
namespace {

using ir::Convention;
using Names = std::vector<std::string>;

// Pipelines of pipelines can double their calls, steps and state at each level.
constexpr size_t kMaxNesting = 64;
constexpr int64_t kMaxCalls = 10'000;

// Both are searched once for each of their kind.
constexpr size_t kMaxEntries = 1024;  // under `functions`, and as many under `imports`
constexpr size_t kMaxWires = 16'384;  // the inputs and outputs of all stages

// The entries that one names, each with the place where it does.
std::vector<std::pair<std::string, Place>> callees_of(const spec::FunctionSpec& spec, const Place& place) {
  std::vector<std::pair<std::string, Place>> callees;
  for (size_t i = 0; i < spec.pipeline.size(); ++i)
    callees.emplace_back(spec.pipeline[i].call, place["pipeline"].item(i)["call"]);
  for (const auto& [name, callee] : spec.operators) callees.emplace_back(callee, place["operators"][name]);
  return callees;
}

void check_keys(const std::string& name, const spec::FunctionSpec& spec, const Place& place) {
  if (name.size() > kMaxNameBytes) place.fail("a function's name may have {} bytes", kMaxNameBytes);
  if (name.empty() || name.find('.') != std::string::npos)
    place.fail("a function cannot be called {}\n  a dot separates a package's name from a function's",
               quote(name));
  if (stored_name(name) != name)
    place.fail("a function cannot be called {}\n  a name is UTF-8 without NUL", quote(name));
  const int kinds = static_cast<int>(spec.model.has_value()) + static_cast<int>(spec.c.has_value()) +
                    static_cast<int>(spec.task.has_value()) + static_cast<int>(place.has("pipeline"));
  if (kinds != 1) place.fail("a function has exactly one of `model`, `pipeline`, `task` and `c`");
  const std::string kind = spec.model ? "model" : spec.c ? "c" : spec.task ? "task" : "pipeline";
  for (const auto& [key, owner] : {std::pair{"entry", "model"},
                                   {"operators", "model"},
                                   {"shapes", "model"},
                                   {"constants", "model"},
                                   {"signature", "c"},
                                   {"outputs", "pipeline"}}) {
    if (place.has(key) && kind != owner)
      place[key].fail("`{}` goes with `{}`, and this function has `{}`", key, owner, kind);
  }
  for (const char* key : {"dims", "states"}) {
    if (spec.task && place.has(key)) place[key].fail("a task finds its `{}` itself", key);
  }
  if (kind == "pipeline" && spec.pipeline.empty())
    place["pipeline"].fail("a pipeline needs at least one stage");
  if (spec.c && !spec.signature)
    place.fail("a C function needs a `signature`, such as \"(x: f32[1,64]) -> (y: f32[1,10])\"");
  if (spec.internal && !spec.test_vectors.empty())
    place["test_vectors"].fail(
        "an internal function cannot be called by a test\n  give the vectors to one that uses it");
}

void connect_states(ir::Graph& graph, const spec::FunctionSpec& spec, const Place& place) {
  const Names outputs = names_of(graph.signature.outputs);
  std::vector<import::StatePair> pairs;
  for (const auto& state : spec.states) {
    const Place at = place["states"][state.first];
    for (const auto& [output, input] : at.around([&] { return import::expand_states({state}, outputs); })) {
      at.check_name(output, outputs, "the function has", "output");
      at.check_name(input, names_of(graph.signature.inputs), "the function has", "input");
      pairs.emplace_back(output, input);
    }
  }
  ir::Builder b(graph);
  place.around([&] { import::connect_states(b, pairs); });
}

class Composer {
 public:
  Composer(const SpecFile& file, const import::Options& shared, const PreprocessingByInput& preprocessing)
      : file_(file),
        preprocessing_(preprocessing),
        functions_(file.root()["functions"]),
        shared_(shared),
        note_(shared.note) {}

  Program compose(const std::string& prefix) && {
    const Names names = file_.root().keys_of("functions");
    if (names.size() > kMaxEntries) functions_.fail("there are more than {} functions", kMaxEntries);
    if (file_.spec.imports.size() > kMaxEntries)
      file_.root()["imports"].fail("there are more than {} imports", kMaxEntries);
    for (const std::string& name : names) {
      check_keys(name, spec_of(name), functions_[name]);
      for (const auto& [callee, place] : callees_of(spec_of(name), functions_[name])) called_.insert(callee);
    }
    if (std::ranges::all_of(names, [&](const std::string& name) { return spec_of(name).internal; }))
      functions_.fail("a package needs at least one function that is not internal");
    program_.files.push_back(file_.path());
    program_.c_modules = gather_c(file_, prefix);
    for (const auto& [name, spec] : file_.spec.imports) add_import(name, prefix);

    std::vector<ir::FunctionPtr> all;
    for (const std::string& name : names) {
      all.push_back(spec_of(name).internal ? callee(name, functions_) : public_function(name));
      all.insert(all.end(), pieces_[name].begin(), pieces_[name].end());
    }
    program_.module = module_of(all);
    shared_.check_all_used(file_.root());
    record_internals(names);
    for (const CModule& module : program_.c_modules) {
      for (const std::string& path : module.paths)
        program_.add_file(module.exports.at(0).function->name, path, "c");
    }
    return std::move(program_);
  }

 private:
  const spec::FunctionSpec& spec_of(const std::string& name) const { return file_.spec.functions.at(name); }

  void add_import(const std::string& name, const std::string& prefix) {
    const ir::FunctionPtr import = lowered_[name] =
        declare_import(file_, name, shared_.dims(), program_.files);
    if (import->package == prefix) {
      file_.root()["imports"][name].fail("a package does not import from itself\n  call {} directly",
                                         quote(import->name));
    }
    shared_.saw_dimensions(import->signature());
  }

  // A public function that nothing else calls is its own body.
  ir::FunctionPtr public_function(const std::string& name) {
    const Place place = functions_[name];
    for (size_t i = 0; i < spec_of(name).test_vectors.size(); ++i)
      program_.test_vectors[name].push_back(
          file_.existing(spec_of(name).test_vectors[i], place["test_vectors"].item(i)));
    const ir::FunctionPtr body = callee(name, place);
    if (body->has_body() && body->may_narrow && !called_.contains(name))
      return define_function(name, Convention::Typed, body->graph);
    return define_function(name, Convention::Typed, forward(body, place));
  }

  static ir::Graph forward(const ir::FunctionPtr& function, const Place& place) {
    for (const ir::Symbol& symbol : function->signature().symbols) {
      if (symbol.name == ir::kLeadingAxes)
        place["signature"].fail(
            "only an internal function without state can take any shape\n  name the axes in place of ...");
      if (is_open(symbol))
        place["signature"].fail("the dimension {} has no bound\n  give it one with `dims: {{{}: 1..MAX}}`",
                                quote(symbol.name), printable(symbol.name));
    }
    ir::Graph graph = place.around([&] { return tasks::chain({function}); });
    if (!function->has_body()) record_rows_of_calls(graph);
    return graph;
  }

  // What a call of this name calls. `use` is where the name stands.
  ir::FunctionPtr callee(const std::string& name, const Place& use) {
    if (lowered_.contains(name)) return lowered_.at(name);
    if (!file_.spec.functions.contains(name)) refuse_name(name, use);
    if (const auto start = std::ranges::find(active_, name); start != active_.end()) {
      use.fail(
          "functions call one another in a cycle: {} -> {}\n"
          "  the workspace is laid out ahead of time, so nothing can recurse",
          joined(std::span(start, active_.end()), " -> ", printable), printable(name));
    }
    if (active_.size() == kMaxNesting) use.fail("calls nest more than {} deep", kMaxNesting);

    active_.push_back(name);
    std::vector<ir::FunctionPtr> callees;
    for (const auto& [other, place] : callees_of(spec_of(name), functions_[name])) {
      callees.push_back(callee(other, place));
      // The callee may have been lowered before, when nothing was waiting for it.
      depths_[name] = std::max(depths_[name], depths_[other] + 1);
      if (depths_[name] >= kMaxNesting) place.fail("calls nest more than {} deep", kMaxNesting);
      if ((call_counts_[name] += 1 + call_counts_[other]) > kMaxCalls)
        place.fail("{} makes more than {} calls, with those of its stages", quote(name), kMaxCalls);
      reached_[name].insert(other);
      reached_[name].insert(reached_[other].begin(), reached_[other].end());
    }
    active_.pop_back();
    if (spec_of(name).model) return lowered_[name] = model(name);
    if (const auto& spec = spec_of(name).task) return lowered_[name] = task(name, *spec);
    return lowered_[name] = spec_of(name).c ? c_function(name) : pipeline(name, callees);
  }

  [[noreturn]] void refuse_name(const std::string& name, const Place& use) const {
    Names names = file_.root().keys_of("functions");
    for (const auto& [import, spec] : file_.spec.imports) names.push_back(import);
    use.fail(
        "there is no function {}{}{}", quote(name), suggest_and_list(name, names, "functions"),
        name.find('.') == std::string::npos ? "" : "\n  list another package's function under `imports`");
  }

  ir::FunctionPtr model(const std::string& name) {
    std::map<std::string, ir::FunctionPtr> operators;
    for (const auto& [op, function] : spec_of(name).operators) operators[op] = lowered_.at(function);
    import::Model model = import_model(file_, name, operators, shared_, program_);
    local_functions_[name] = model.local_functions;
    return define_function(name, Convention::Internal, std::move(model.graph));
  }

  ir::FunctionPtr task(const std::string& name, const spec::TaskSpec& spec) {
    const tasks::Task made = read_task(file_, name, {spec, shared_.for_task(), preprocessing_});
    program_.add_sources(name, made);
    for (const ir::FunctionPtr& piece :
         spec_of(name).internal ? std::vector<ir::FunctionPtr>() : made.pieces) {
      const std::string own = name + piece->name.substr(made.main->name.size());
      if (file_.spec.functions.contains(own))
        functions_[own].fail("the task {} has a function of this name", quote(name));
      pieces_[name].push_back(define_function(own, Convention::Typed, piece->graph));
      program_.beside[own] = name;
    }
    return made.main;
  }

  ir::FunctionPtr pipeline(const std::string& name, const std::vector<ir::FunctionPtr>& callees) {
    const spec::FunctionSpec& spec = spec_of(name);
    const Place place = functions_[name];
    for (const ir::FunctionPtr& stage : callees)
      wires_ += stage->signature().inputs.size() + stage->signature().outputs.size();
    if (wires_ > kMaxWires)
      place["pipeline"].fail("the stages of all pipelines have more than {} inputs and outputs", kMaxWires);
    const Wiring wiring = wire(file_, spec, place, callees, program_.files);
    ir::Graph graph = pipeline_graph(wiring, with_own_dims(shared_.dims(), spec.dims, place), place);
    record_rows_of_calls(graph);
    connect_states(graph, spec, place);
    return define_function(name, Convention::Internal, std::move(graph));
  }

  ir::FunctionPtr c_function(const std::string& name) {
    const spec::FunctionSpec& spec = spec_of(name);
    const spec::CCode code = spec.c.value_or(spec::CCode());
    const Place place = functions_[name];
    CModule& module = *std::ranges::find_if(
        program_.c_modules, [&](const CModule& one) { return contains(one.functions, name); });
    const std::string symbol = code.symbol.value_or(name);
    if (symbol.empty() || c_word(symbol) != symbol)
      place["c"]["symbol"].fail("{} is not a C identifier\n  give the function's name in C as `symbol`",
                                quote(symbol));
    if (code.workspace < 0 || code.workspace > import::kMaxExtent)
      place["c"]["workspace"].fail("`workspace` takes 0 to {} bytes, but has {}", import::kMaxExtent,
                                   code.workspace);

    ir::Graph declared{declared_signature(spec.signature.value_or(""), spec.dims, shared_.dims(), place)};
    shared_.saw_dimensions(declared.signature);
    auto function = std::make_shared<const ir::Function>(
        ir::Function{.name = name,
                     .convention = Convention::Extern,
                     .graph = std::make_shared<const ir::Graph>(std::move(declared)),
                     .symbol = module.symbol_prefix() + symbol,
                     .workspace_bytes = code.workspace});
    module.exports.push_back({symbol, function, place.locate("")});
    if (spec.states.empty()) return function;
    ir::Graph graph = forward(function, place);
    connect_states(graph, spec, place);
    return define_function(name, Convention::Internal, std::move(graph));
  }

  void record_internals(const Names& names) {
    std::set<std::string> used;
    for (const std::string& user : names) {
      if (spec_of(user).internal) continue;
      std::set<std::string> reached = reached_[user];
      reached.insert(user);
      for (const std::string& name : reached) {
        used.insert(name);
        if (file_.spec.functions.contains(name) && spec_of(name).internal) program_.add_use(name, user);
        for (const std::string& local : local_functions_[name]) {
          if (!file_.spec.functions.contains(local)) program_.add_use(local, user);
        }
      }
    }
    for (const auto& [name, function] : lowered_) {
      if (used.contains(name)) continue;
      const bool is_import = function->convention == Convention::Packed;
      if (!is_import) program_.internals.push_back({.name = name});
      const Place place = is_import ? file_.root()["imports"][name] : functions_[name];
      if (note_)
        note_(place.locate(fmt::format("no public function calls {}, so it is left out", quote(name))));
    }
  }

  const SpecFile& file_;
  const PreprocessingByInput& preprocessing_;
  Place functions_;
  SharedOptions shared_;
  Notes note_;
  Program program_;
  std::set<std::string> called_;
  Names active_;  // the entries that are waiting for their callees
  size_t wires_ = 0;

  // By an entry's name:
  std::map<std::string, ir::FunctionPtr> lowered_;
  std::map<std::string, std::set<std::string>> reached_;
  std::map<std::string, int64_t> call_counts_;
  std::map<std::string, size_t> depths_;
  std::map<std::string, Names> local_functions_;
  std::map<std::string, std::vector<ir::FunctionPtr>> pieces_;
};

}  // namespace

Program from_spec(const SpecFile& file, const import::Options& shared, const std::string& prefix,
                  const PreprocessingByInput& preprocessing) {
  return Composer(file, shared, preprocessing).compose(prefix);
}

}  // namespace mlpk::compose
