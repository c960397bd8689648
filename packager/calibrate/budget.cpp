#include "packager/calibrate/budget.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace mlpk::calibrate {
namespace {

Stop stop_at(const std::vector<Ladder>& ladders, std::vector<size_t> rungs) {
  Stop stop{std::move(rungs)};
  for (size_t i = 0; i < ladders.size(); ++i) stop.noise += ladders[i][stop.rungs[i]].noise;
  return stop;
}

}  // namespace

std::vector<Stop> path_up(const std::vector<Ladder>& ladders) {
  constexpr double kLeastCost = 1e-6;
  std::vector<Stop> path = {stop_at(ladders, std::vector<size_t>(ladders.size()))};
  while (true) {
    std::vector<size_t> rungs = path.back().rungs;
    int narrow = 0;
    for (size_t i = 0; i < ladders.size(); ++i) narrow += ladders[i][rungs[i]].is_narrow ? 1 : 0;
    std::optional<std::pair<size_t, size_t>> best;
    double most = 0;
    for (size_t i = 0; i < ladders.size(); ++i) {
      const Rung& now = ladders[i][rungs[i]];
      for (size_t next = rungs[i] + 1; next < ladders[i].size(); ++next) {
        const Rung& rung = ladders[i][next];
        const double gain = (now.noise - rung.noise) / std::max(rung.cost - now.cost, kLeastCost);
        if (gain <= most || (narrow == 1 && now.is_narrow && !rung.is_narrow)) continue;
        most = gain;
        best = {i, next};
      }
    }
    if (!best) return path;
    rungs[best->first] = best->second;
    path.push_back(stop_at(ladders, std::move(rungs)));
  }
}

// Each measurement is a build, so few are made. The estimates are scaled to agree with the latest.
size_t stop_within(const std::vector<Stop>& path, double budget, double first_error, int trials,
                   const std::function<double(size_t)>& measure) {
  constexpr double kAim = 0.95;
  constexpr double kNearEnough = 0.85;
  size_t failing = 0;
  size_t passing = path.size();
  size_t latest = 0;
  double error = first_error;
  for (int trial = 0; passing - failing > 1; ++trial) {
    const bool has_passed = passing < path.size();
    if (has_passed && (trial >= trials || (latest == passing && error >= kNearEnough * budget))) break;
    const double ratio = kAim * budget / error;
    const double aim = std::isfinite(error) ? path[latest].noise * ratio * ratio : 0;
    // Estimates may keep missing. So strides grow until one passes, and then each trial cuts a quarter off.
    const size_t margin = has_passed ? (passing - failing + 3) / 4 : 1;
    size_t next = std::min(failing + (has_passed ? margin : size_t{1} << std::min(trial, 30)), passing - 1);
    while (next + margin < passing && path[next].noise > aim) ++next;
    error = measure(latest = next);
    (error <= budget ? passing : failing) = next;
  }
  return std::min(passing, path.size() - 1);
}

}  // namespace mlpk::calibrate
