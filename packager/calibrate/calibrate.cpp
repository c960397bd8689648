#include "packager/calibrate/calibrate.h"

#include <numeric>
#include <ranges>

#include "formats/base/percent.h"
#include "formats/base/suggest.h"
#include "formats/package/footprint.h"
#include "packager/calibrate/candidates.h"
#include "packager/compose/by_function.h"
#include "packager/interface/interface.h"
#include "packager/package/narrow.h"

namespace mlpk::calibrate {
namespace {

using Texts = std::vector<std::string>;
using Rungs = std::vector<size_t>;

// Four digits are more than the samples show.
double rounded(double share) { return parse_all<double>(fmt::format("{:.4g}", share)).value_or(share); }

Recipe recipe_of(const package::BuildRequest& request) {
  Recipe recipe{.quantizes = request.options.quantize.has_value(),
                .is_small = std::ranges::any_of(request.targets, target::is_small),
                .has_integer_ports = request.options.integer_io};
  if (const auto format = request.options.weights) recipe.weights = package::dtype_of(*format);
  return recipe;
}

// The values of --calibrate, by public function.
std::map<std::string, Texts> data_by_function(const ir::Module& module, const compose::Program& program,
                                              const package::BuildRequest& request) {
  const auto has_layers = [](const ir::FunctionPtr& function) { return !layers_of(*function).empty(); };
  Texts names;
  for (const ir::FunctionPtr& function : module.functions) {
    if (function->convention == ir::Convention::Typed && !program.beside.contains(function->name) &&
        std::ranges::any_of(ir::module_of({function}).functions, has_layers))
      names.push_back(function->name);
  }
  if (names.empty())
    fail(
        "--calibrate finds no convolution, dense layer or embedding with float weights\n  if the model is "
        "quantised already, build it as it is, or start from the float one");
  std::map<std::string, Texts> data;
  for (const std::string& text : request.calibration) {
    const auto [function, path] =
        compose::for_function(text, names, "with several functions --calibrate takes FUNCTION=PATH");
    data[function].push_back(path);
  }
  for (const std::string& name : names) {
    if (!data.contains(name))
      request.note(fmt::format(
          "{} has no data, so its own layers stay as they are; give it some with --calibrate {}=PATH",
          quote(name), printable(name)));
  }
  return data;
}

// Its workspace is what the planner gives without limits.
std::vector<manifest::FloatFootprint> float_footprints(const compose::Program& program,
                                                       const package::BuildRequest& request) {
  std::vector<manifest::FloatFootprint> all;
  for (const target::Target& target : request.targets) {
    request.progress("planning the float model for " + target.name);
    try {
      const emit::TargetCode code = compile(program.module, target,
                                            {.prefix = request.compile.prefix,
                                             .optimize_size = request.compile.optimize_size,
                                             .model_bytes = program.model_bytes});
      const manifest::Target listed =
          interface::emit_interface(request.compile.prefix, {&target, 1}, {&code, 1}).targets[0].manifest;
      all.push_back({target.name, listed.weights.size, footprint(listed).workspace});
    } catch (const Error&) {
      continue;  // the float model is beyond the target's addresses
    }
  }
  return all;
}

const Verdict& worst_of(const std::vector<Verdict>& verdicts) {
  return *std::ranges::max_element(verdicts, {},
                                   [](const Verdict& verdict) { return verdict.distance.bound(); });
}

class Search {
 public:
  Search(const Bench& bench, const compose::Program& program)
      : bench_(bench), program_(program), found_(survey(bench)), candidates_(bench, found_) {}

  Rungs within(std::optional<double> budget) {
    const Rungs narrowest(bench_.model.layers.size());
    const double error = error_of(narrowest);
    const bool is_within = error <= budget.value_or(HUGE_VAL);
    if (const std::string excess = excess_of(narrowest); !excess.empty())
      fail("{}\n  that is with every layer at its narrowest, where {}", excess, error_text(narrowest));
    if (is_within) return narrowest;

    const std::vector<Stop> path = path_up(candidates_.ladders());
    constexpr double kManyProducts = 1e9;  // for which a trial is slow
    const int trials = std::reduce(found_.products.begin(), found_.products.end()) > kManyProducts ? 4 : 8;
    size_t stop = stop_within(path, budget.value_or(0), error, trials,
                              [&](size_t i) { return error_of(path[i].rungs); });
    if (const std::string excess = excess_of(path[stop].rungs); !excess.empty()) {
      // Code comes and goes with the layers' kinds, so later stops may fit too. All that are tried here are
      // also tried for any other budget.
      const auto wider = std::span(path).subspan(1);
      stop =
          std::ranges::partition_point(wider, [&](const Stop& one) { return excess_of(one.rungs).empty(); }) -
          wider.begin();
      if (error_of(path[stop].rungs) > budget)
        refuse(budget, "and within the limits on memory", path[stop].rungs, excess);
    }
    if (error_of(path[stop].rungs) > budget)
      refuse(budget, "with any layer still narrow", path[stop].rungs, "");
    return path[stop].rungs;
  }

  ir::Module finished(const Rungs& rungs) {
    const ir::Module module =
        without_hooks(narrowed_module(bench_.model, found_.grids, candidates_.choices(rungs)));
    return bench_.model.recipe.has_integer_ports ? with_integer_ports(module, bench_.model, found_.grids)
                                                 : module;
  }

  manifest::Calibration described(const Rungs& rungs) {
    manifest::Calibration calibration{.samples = std::ssize(bench_.samples.fitted),
                                      .held_out = std::ssize(bench_.samples.held_out),
                                      .layers = candidates_.described(rungs)};
    for (manifest::LayerPrecision& layer : calibration.layers) layer.error = rounded(layer.error);
    if (!std::isfinite(error_of(rungs)))
      fail("the narrowed model gives no finite value for {}\n  give --max-error, so that layers are widened",
           worst_of(measured(rungs)).name);
    for (const auto& [name, distance] : measured(rungs)) {
      manifest::OutputError& output =
          calibration.outputs.emplace_back(manifest::OutputError{name, rounded(distance.error())});
      if (const std::optional<double> agreement = distance.agreement()) output.top1 = rounded(*agreement);
    }
    return calibration;
  }

 private:
  const std::vector<Verdict>& measured(const Rungs& rungs) {
    if (!verdicts_.contains(rungs)) {
      const ir::Module module = narrowed_module(bench_.model, found_.grids, candidates_.choices(rungs));
      bench_.request.progress(fmt::format("compiling trial {}", verdicts_.size() + 1));
      verdicts_[rungs] = compare(bench_, module);
    }
    return verdicts_.at(rungs);
  }

  double error_of(const Rungs& rungs) { return worst_of(measured(rungs)).distance.bound(); }

  std::string error_text(const Rungs& rungs) {
    const auto& [name, distance] = worst_of(measured(rungs));
    return fmt::format("the error of {} is {} on the held-out samples, and may be {} on others", name,
                       percent(distance.error()), percent(distance.bound()));
  }

  // What a build says of --max-ram and --max-flash, or nothing if it fits.
  std::string excess_of(const Rungs& rungs) {
    if (bench_.request.limits.empty()) return {};
    compose::Program program = program_;
    program.module = finished(rungs);
    package::BuildRequest request = bench_.request;
    request.options.vectors = false;
    request.compile.dump = nullptr;
    request.note = [](const std::string&) {};
    try {
      OutputFile nowhere("/dev/null");
      package::build(program, request, nowhere);
      return {};
    } catch (const package::OverLimits& error) {
      return error.needs;
    }
  }

  [[noreturn]] void refuse(std::optional<double> budget, std::string_view condition, const Rungs& nearest,
                           const std::string& excess) {
    constexpr double kUpwards = 1.01;  // so that three digits of it are enough
    std::string text = fmt::format("the error cannot be kept within {} {}\n  at the nearest, {}",
                                   percent(budget.value_or(0)), condition, error_text(nearest));
    if (std::isfinite(error_of(nearest)))
      text += fmt::format(": --max-error {} accepts that", percent(kUpwards * error_of(nearest)));
    fail("{}{}", text, excess.empty() ? "" : "\n  with less error, " + excess);
  }

  const Bench& bench_;
  const compose::Program& program_;
  Survey found_;
  Candidates candidates_;
  std::map<Rungs, std::vector<Verdict>> verdicts_;
};

}  // namespace

void calibrate(compose::Program& program, const package::BuildRequest& request,
               const std::string& destination) {
  request.progress("compiling the float model");
  package::halve_decoders(program);
  const ir::Module ready = prepared(program.module, program.model_bytes);
  const std::map<std::string, Texts> data = data_by_function(ready, program, request);
  const Texts roots(std::views::keys(data).begin(), std::views::keys(data).end());
  std::vector<Output> outputs;
  const Model model = analyse(with_output_hooks(ready, roots, outputs), roots, recipe_of(request));
  if (outputs.empty())
    fail("no output of {} depends on its layers, so their error cannot be measured",
         joined(roots, ", ", quote));

  const auto build = [&](const ir::Module& module) {
    return Trial(program, module, roots, request, destination);
  };
  const Trial floats = build(hooked_module(model));
  request.progress("reading the samples");
  Samples samples;
  for (const auto& [name, arguments] : data)
    add_samples(floats.function(name), {arguments, request.reading}, request.note, destination, samples,
                program.files);

  const Bench bench{model, outputs, floats, samples, request, build};
  Search search(bench, program);
  std::optional<double> budget = request.options.max_error;
  if (!budget && model.recipe.quantizes)
    budget = std::ranges::min(outputs, {}, &Output::usual_budget).usual_budget;
  const Rungs rungs = search.within(budget);

  manifest::Calibration calibration = search.described(rungs);
  calibration.max_error = budget;
  calibration.floats = float_footprints(program, request);
  program.calibration = std::move(calibration);
  // The user's vectors then show their error too, and get the new outputs.
  if (!model.recipe.has_integer_ports &&
      std::ranges::any_of(program.test_vectors, [](const auto& own) { return !own.second.empty(); }))
    program.original = program.module;
  program.module = search.finished(rungs);
}

}  // namespace mlpk::calibrate
