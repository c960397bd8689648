#include "cli/run/timing.h"

#include <algorithm>
#include <numeric>

#include "cli/console.h"
#include "formats/base/error.h"
#include "formats/value/building.h"

namespace mlpk::cli {
namespace {

constexpr double kWarmUpMs = 50;
constexpr double kMeasureMs = 1000;
constexpr int64_t kMaxWarmUpRuns = 100;
constexpr int64_t kMinRuns = 5;
constexpr int64_t kMaxRuns = 100'000;
constexpr size_t kNodesShown = 4;

// State that grows reaches its bound sooner or later. The stream then starts again. A conversation always
// does.
double time_call(Runner& runner, const manifest::Function& function, TensorCall& call) {
  if (function.converses) runner.reset();
  for (bool fresh = false;; fresh = true) {
    try {
      const Stopwatch watch;
      call.run();
      return watch.milliseconds();
    } catch (const LoaderError& error) {
      if (error.status() != MLPK_ERROR_STATE || fresh) throw;
      runner.reset();
    }
  }
}

void warm_up(Runner& runner, const manifest::Function& function, TensorCall& call) {
  const Stopwatch watch;
  for (int64_t i = 0; i < kMaxWarmUpRuns && watch.milliseconds() < kWarmUpMs; ++i)
    time_call(runner, function, call);
}

std::vector<double> time_calls(Runner& runner, const manifest::Function& function, TensorCall& call,
                               std::optional<int64_t> repeat) {
  const Stopwatch watch;
  std::vector<double> times;
  while (std::ssize(times) < repeat.value_or(kMaxRuns)) {
    if (!repeat && std::ssize(times) >= kMinRuns && watch.milliseconds() > kMeasureMs) break;
    times.push_back(time_call(runner, function, call));
  }
  return times;
}

// A step in a loop runs many times in a call, and one in a branch may not run at all.
struct StepClocks {
  std::vector<Stopwatch> watches;
  std::vector<remote::StepTime> times;
};

void on_step(void* argument, uint32_t step, uint32_t finished) {
  auto& [watches, times] = *static_cast<StepClocks*>(argument);
  if (step >= times.size()) return;
  if (finished == 0) {
    watches[step] = {};
  } else {
    times[step].milliseconds += watches[step].milliseconds();
    ++times[step].runs;
  }
}

bool is_at_bounds(const manifest::Function& function, const std::vector<Tensor>& inputs) {
  const auto is_fixed = [](const manifest::Extent& extent) {
    return std::holds_alternative<int64_t>(extent);
  };
  const auto has_fixed_size = [&](const manifest::State& state) {
    return std::ranges::all_of(state.input.shape, is_fixed);
  };
  return function.data_dims.empty() && std::ranges::all_of(function.states, has_fixed_size) &&
         std::ranges::equal(inputs, function.inputs, {}, &Tensor::shape, &manifest::Port::max_shape);
}

}  // namespace

std::vector<double> benchmark(Runner& runner, const manifest::Function& function,
                              const std::vector<Tensor>& inputs, std::optional<int64_t> repeat) {
  TensorCall call(runner, function.name, inputs);
  warm_up(runner, function, call);
  return time_calls(runner, function, call, repeat);
}

std::vector<KernelTime> kernel_times(const manifest::Function& function, const manifest::TargetFunction& code,
                                     const std::string& variant, const std::vector<Tensor>& inputs,
                                     const std::vector<remote::StepTime>& times, int64_t calls) {
  double total = 0;
  for (const remote::StepTime& time : times) total += time.milliseconds;
  const bool knows_work = is_at_bounds(function, inputs);
  std::vector<KernelTime> kernels;
  for (size_t i = 0; i < times.size(); ++i) {
    const auto [milliseconds, runs] = times[i];
    const manifest::Step& step = code.steps[i];
    kernels.push_back(
        {step, milliseconds / static_cast<double>(calls), total > 0 ? milliseconds / total : 0});
    if (const auto found = code.schedules.find(step.kernel); found != code.schedules.end()) {
      if (const auto text = found->second.find(variant); text != found->second.end())
        kernels.back().schedule = text->second;
    }
    if (knows_work && step.flops > 0 && milliseconds > 0)
      kernels.back().gflops = static_cast<double>(step.flops) *
                              static_cast<double>(step.in_strips ? calls : runs) / milliseconds / 1e6;
  }
  return kernels;
}

std::vector<KernelTime> profile(const Package& package, mlpk_options options,
                                const manifest::Function& function, const manifest::TargetFunction& code,
                                const std::vector<Tensor>& inputs, std::optional<int64_t> repeat) {
  StepClocks clocks = {std::vector<Stopwatch>(code.steps.size()),
                       std::vector<remote::StepTime>(code.steps.size())};
  options.profile = on_step;
  options.profile_argument = &clocks;
  Runner runner(package, options);
  TensorCall call(runner, function.name, inputs);
  warm_up(runner, function, call);
  std::ranges::fill(clocks.times, remote::StepTime{});
  const int64_t calls = std::ssize(time_calls(runner, function, call, repeat));
  return kernel_times(function, code, runner.variant(), inputs, clocks.times, calls);
}

std::string profile_text(const std::vector<KernelTime>& kernels) {
  Rows rows = {{"step", "ms", "share", "GFLOP/s", "kernel", "nodes", "schedule"}};
  double total = 0;
  std::vector<size_t> order(kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t step) { return kernels[step].milliseconds; });
  for (const size_t step : order) {
    const KernelTime& kernel = kernels[step];
    std::vector<std::string> nodes = kernel.step.nodes;
    if (nodes.size() > kNodesShown) {
      nodes[kNodesShown - 1] = fmt::format("and {} more", nodes.size() - (kNodesShown - 1));
      nodes.resize(kNodesShown);
    }
    rows.push_back({std::to_string(step), fmt::format("{:.4f}", kernel.milliseconds),
                    fmt::format("{:.1f}%", 100 * kernel.share),
                    kernel.gflops ? fmt::format("{:.1f}", *kernel.gflops) : "-", kernel.step.kernel,
                    joined(nodes), kernel.schedule});
    total += kernel.milliseconds;
  }
  rows.push_back({"all", fmt::format("{:.4f}", total)});
  return table(rows, ">>>><<<");
}

value::Node profile_json(const std::vector<KernelTime>& kernels) {
  return json::array(mapped<json::Node>(kernels, [](const KernelTime& kernel) {
    return json::object({{"kernel", json::string(kernel.step.kernel)},
                         {"ms", json::real(kernel.milliseconds)},
                         {"share", json::real(kernel.share)},
                         {"gflops", json::real(kernel.gflops.value_or(NAN))},
                         {"nodes", json::array(mapped<json::Node>(kernel.step.nodes, json::string))},
                         {"schedule", json::string(kernel.schedule)}});
  }));
}

}  // namespace mlpk::cli
