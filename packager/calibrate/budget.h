// Which layers to widen, to bring the error within a budget.
//
// Small errors add as noises do. So each rung of a layer's ladder adds its own share to the square of the
// outputs' error, and the best step up is the one that removes the most for what it costs. Those steps, in
// order, make a path from the narrowest model to the widest. The shares are only estimates: where to stop on
// the path is found by measuring.
#pragma once

#include <functional>
#include <vector>

namespace mlpk::calibrate {

struct Rung {
  double noise = 0;
  double cost = 0;
  bool is_narrow = false;  // whether its weights are no wider than what the user asked for, or than bytes
};
using Ladder = std::vector<Rung>;

struct Stop {
  std::vector<size_t> rungs;  // by ladder
  double noise = 0;
};

// It ends before no narrow rung would be left.
std::vector<Stop> path_up(const std::vector<Ladder>& ladders);

// An early stop whose error is at most `budget`, or the last one if none is. The first has `first_error`,
// which is more. Once one is within it, no more are measured than make `trials`.
size_t stop_within(const std::vector<Stop>& path, double budget, double first_error, int trials,
                   const std::function<double(size_t stop)>& measure);

}  // namespace mlpk::calibrate
