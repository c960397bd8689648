// The steps are cut into runs by dynamic programming: the best way to reach a step is the best way to reach
// an earlier one, and then one run.
#include "packager/plan/strips.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "formats/base/checked.h"
#include "packager/plan/bands.h"
#include "packager/plan/overlap.h"

namespace mlpk::plan {
namespace {

constexpr int kMostStages = 32;
constexpr double kNever = std::numeric_limits<double>::infinity();

struct Run {
  int first = 0;
  int last = 0;
  std::optional<Strips> strips;  // none for a step by itself
};

std::span<const Strips::Band> inner_bands(const Strips& strips) {
  return std::span(strips.bands).first(strips.bands.size() - 1);
}

int64_t bytes_at(const Strips& strips, int64_t height, int64_t alignment) {
  int64_t bytes = 0;
  for (const Strips::Band& band : inner_bands(strips)) bytes += round_up(band_bytes(band, height), alignment);
  return bytes;
}

// The tallest strips that take no more, or else those of one line.
int64_t height_within(const Strips& strips, int64_t room, int64_t alignment) {
  int64_t height = 1;
  for (int64_t step = kMostStages * 1024; step > 0; step /= 2) {
    if (height + step <= strips.bands.back().lines.upper() &&
        bytes_at(strips, height + step, alignment) <= room)
      height += step;
  }
  return height;
}

// For each image, in the time of moving a byte.
double overhead(const Run& run, const Strips& strips, double call) {
  double strip = call * (run.last - run.first + 1);
  for (const Strips::Band& band : inner_bands(strips))
    strip += static_cast<double>(band.halo * band.line_bytes.upper());
  return strip * static_cast<double>(ceil_div(strips.bands.back().lines.upper(), strips.height));
}

// `extend` gets the cost so far and a run, whose height it may set. It gives the cost after that.
using Extend = std::function<double(double, Run&)>;

double partition(const BandFinder& finder, int steps, const std::function<bool(int)>& is_stage,
                 const Extend& extend, std::vector<Run>& chosen) {
  std::vector<double> costs(steps + 1, kNever);
  std::vector<Run> last_runs(steps + 1);
  costs[0] = 0;
  const auto offer = [&](Run run) {
    const double cost = extend(costs[run.first], run);
    if (cost >= costs[run.last + 1]) return;
    costs[run.last + 1] = cost;
    last_runs[run.last + 1] = std::move(run);
  };
  for (int last = 0; last < steps; ++last) {
    offer({last, last});
    for (int first = last - 1;
         first >= std::max(last + 1 - kMostStages, 0) && is_stage(last) && is_stage(first); --first) {
      if (std::optional<Strips> strips = finder.find(first, last); strips && strips->bands.size() > 1)
        offer({first, last, std::move(strips)});
    }
  }
  chosen.clear();
  for (int end = steps; end > 0 && costs[steps] != kNever; end = chosen.back().first)
    chosen.push_back(last_runs[end]);
  std::ranges::reverse(chosen);
  return costs[steps];
}

void replace_steps(Plan& plan, const BandFinder& finder, std::vector<Run> runs, const Options& options,
                   bool in_arena) {
  Steps steps;
  for (Run& run : runs) {
    if (!run.strips) {
      steps.push_back(std::move(plan.steps[run.first]));
      continue;
    }
    Strips& strips = *run.strips;
    for (const Strips::Band& band : inner_bands(strips)) {
      Buffer& buffer = plan.buffers[band.buffer];
      buffer = {Buffer::Kind::Band, buffer.dtype, band_bytes(band, strips.height), strips.bytes};
      strips.bytes += round_up(buffer.bytes, options.alignment);
    }
    for (int step = run.first; step <= run.last; ++step) {
      Call& stage = strips.stages.emplace_back(*finder.stage(step));
      stage.line_axis = finder.line_axis(step);
      stage.most_lines =
          new_lines(*std::ranges::find(strips.bands, stage.destinations[0].buffer, &Strips::Band::buffer),
                    strips.height);
    }
    if (in_arena) {
      strips.memory = dense_view(static_cast<int>(plan.buffers.size()), {strips.bytes});
      plan.buffers.push_back({Buffer::Kind::Arena, DType::U8, strips.bytes});
    }
    steps.push_back({std::move(strips)});
  }
  plan.steps = std::move(steps);
}

// Winograd's method wants whole squares, and is not short of memory's speed anyway.
bool may_be_winograd(const Call& call) {
  const auto* conv = call.anchor != nullptr ? call.anchor->as<ir::Conv>() : nullptr;
  if (conv == nullptr) return false;
  constexpr int64_t kFewestChannels = 8;
  const ir::Value weights = call.anchor->inputs[1];
  return conv->groups == 1 && conv->window.strides == ir::Ints{1, 1} && weights.dim(0) == 3 &&
         weights.dim(1) == 3 && weights.dim(2).upper() >= kFewestChannels;
}

// The bytes of the arena that are in use at any of some steps.
class Alive {
 public:
  Alive(const Plan& plan, const std::vector<Lifetime>& lives, int64_t alignment)
      : begun_(plan.steps.size()), ended_(plan.steps.size() + 1) {
    for (size_t i = 0; i < lives.size(); ++i) {
      if (plan.buffers[i].kind != Buffer::Kind::Arena || lives[i].first < 0) continue;
      begun_[lives[i].first] += round_up(plan.buffers[i].bytes, alignment);
      ended_[lives[i].last + 1] += round_up(plan.buffers[i].bytes, alignment);
    }
    std::partial_sum(begun_.begin(), begun_.end(), begun_.begin());
    std::partial_sum(ended_.begin(), ended_.end(), ended_.begin());
  }

  int64_t operator()(const Run& run) const { return begun_[run.last] - ended_[run.first]; }

 private:
  std::vector<int64_t> begun_;  // by step: at or before it
  std::vector<int64_t> ended_;  // before it
};

int64_t saved_by_overlap(const Plan& plan, const std::vector<Lifetime>& lives, int step) {
  const auto* call = std::get_if<Call>(&plan.steps[step].action);
  if (call == nullptr) return 0;
  const int output = call->destinations[0].buffer;
  int64_t saved = 0;
  for (const auto& [value, view] : call->memory) {
    const Buffer& input = plan.buffers[view.buffer];
    if (input.kind != Buffer::Kind::Arena || plan.buffers[output].kind != input.kind ||
        lives[view.buffer].last != step || lives[output].first != step)
      continue;
    if (const std::optional<int64_t> lead = lead_over(*call, view.buffer))
      saved = std::max(saved, std::min(input.bytes, plan.buffers[output].bytes - *lead));
  }
  return saved;
}

}  // namespace

// Costs are in the time of moving a byte within the cache.
void strips_for_cache(Plan& plan, const Options& options) {
  constexpr double kFarByte = 4;        // that is written beyond the cache and read back
  constexpr double kRepeatedByte = 16;  // that each thread computes again
  constexpr double kCall = 2000;
  const int64_t cache = options.cache_bytes;
  if (std::ranges::none_of(plan.buffers, [&](const Buffer& one) {
        return one.kind == Buffer::Kind::Arena && one.bytes > cache;
      }))
    return;
  const BandFinder finder(plan, options.small_processor);
  const auto is_stage = [&](int step) {
    const Call* call = finder.stage(step);
    return call != nullptr && call->results[0].rank() == 4 && finder.line_axis(step) == 1 &&
           !may_be_winograd(*call);
  };
  const auto extend = [&](double cost, Run& run) {
    if (!run.strips) return cost;
    Strips& strips = *run.strips;
    int64_t weights = 0;
    for (int step = run.first; step <= run.last; ++step) {
      for (const auto& [value, view] : finder.stage(step)->memory)
        weights +=
            plan.buffers[view.buffer].kind == Buffer::Kind::Constant ? plan.buffers[view.buffer].bytes : 0;
    }
    const int64_t lines = strips.bands.back().lines.upper();
    strips.height = height_within(strips, cache - weights, options.alignment);
    strips.height = ceil_div(lines, ceil_div(lines, strips.height));
    if (weights > cache || bytes_at(strips, strips.height, options.alignment) + weights > 2 * cache)
      return kNever;
    double gain = -overhead(run, strips, kCall);
    for (const Strips::Band& band : inner_bands(strips)) {
      const auto line = static_cast<double>(band.line_bytes.upper());
      if (band.lines.upper() * band.line_bytes.upper() > cache / 2)
        gain += kFarByte * line * static_cast<double>(band.lines.upper());
      gain -= kRepeatedByte * line * static_cast<double>(std::max<int64_t>(band.lead - band.back, 0));
    }
    return cost - gain;
  };
  std::vector<Run> runs;
  partition(finder, static_cast<int>(plan.steps.size()), is_stage, extend, runs);
  replace_steps(plan, finder, std::move(runs), options, false);
}

bool strips_for_input(Plan& plan, const Options& options) {
  constexpr int64_t kLines = 4;
  if (plan.steps.size() < 2) return false;
  const BandFinder finder(plan, options.small_processor);
  const Call* first = finder.stage(0);
  if (first == nullptr || !first->results[0].is<ir::Quantize>() || finder.stage(1) == nullptr) return false;
  std::vector<Run> runs = {{0, 1, finder.find(0, 1)}};
  std::optional<Strips>& strips = runs[0].strips;
  if (!strips || strips->bands.size() < 2) return false;
  strips->height = std::min(kLines, strips->bands.back().lines.upper());
  for (int step = 2; step < std::ssize(plan.steps); ++step) runs.push_back({step, step});
  replace_steps(plan, finder, std::move(runs), options, true);
  return true;
}

void strips_for_memory(Plan& plan, const Options& options) {
  constexpr double kCall = 1000;
  const BandFinder finder(plan, options.small_processor);
  const Alive alive(plan, finder.lives(), options.alignment);
  int64_t room = options.most_arena_bytes.value_or(0);
  const auto bytes_of = [&](Run& run) {
    int64_t bytes = alive(run);
    if (!run.strips) return bytes - (options.overlap ? saved_by_overlap(plan, finder.lives(), run.first) : 0);
    for (const Strips::Band& band : inner_bands(*run.strips))
      bytes -= round_up(plan.buffers[band.buffer].bytes, options.alignment);
    run.strips->height = height_within(*run.strips, room - bytes, options.alignment);
    return bytes + bytes_at(*run.strips, run.strips->height, options.alignment);
  };
  std::vector<Run> runs;
  const auto search = [&](const Extend& extend) {
    return partition(
        finder, static_cast<int>(plan.steps.size()), [&](int step) { return finder.stage(step) != nullptr; },
        extend, runs);
  };
  const double least =
      search([&](double peak, Run& run) { return std::max(peak, static_cast<double>(bytes_of(run))); });
  room = std::max(room, static_cast<int64_t>(least));
  search([&](double cost, Run& run) {
    if (bytes_of(run) > room) return kNever;
    return cost + (run.strips ? overhead(run, *run.strips, kCall) : 0);
  });
  replace_steps(plan, finder, std::move(runs), options, true);
}

}  // namespace mlpk::plan
