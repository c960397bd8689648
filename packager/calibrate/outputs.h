// Which values the error is measured on, and how.
//
// Those are a function's float outputs. An output that is chosen, such as a label, the boxes that survive
// suppression or a text, has no distance from another. In its place stand the floats that it is chosen by.
//
// A decoder's logits are put back to the float model's once they are recorded, so both write the same text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "packager/calibrate/taps.h"

namespace mlpk::calibrate {

// Without --max-error. The order of scores counts for more than their values, and a softmax about doubles the
// error of its logits.
constexpr double kBudgetForValues = 0.05;
constexpr double kBudgetForLogits = 0.1;
constexpr double kBudgetForProbabilities = 0.2;

struct Output {
  std::string name;
  int64_t classes = 0;  // if its rows look like scores
  double usual_budget = kBudgetForValues;
  bool is_forced = false;       // to the float model's values
  std::optional<size_t> whole;  // of which this is one of the concatenated parts
};

// Gives the module with a tap on each of the `outputs` that it finds for the public functions `roots`.
ir::Module with_output_taps(const ir::Module& module, const std::vector<std::string>& roots,
                            std::vector<Output>& outputs);

// By output, all the elements that one sample gives.
using Recording = std::vector<std::vector<float>>;

// Of an output over many samples.
class Distance {
 public:
  void add(std::span<const float> found, std::span<const float> expected, int64_t classes);
  void merge(const Distance& other);  // of the same samples

  // The root mean square of the difference, as a share of that of the float model's values.
  double error() const;
  // The same, with two standard errors of its square added.
  double bound() const;
  std::optional<double> agreement() const;  // the share of rows whose largest element is the same one
  double mean_square() const;

 private:
  struct Sums {
    double differences = 0;
    double squares = 0;
  };
  Sums total() const;

  std::vector<Sums> samples_;
  int64_t elements_ = 0;
  int64_t rows_ = 0;
  int64_t agreeing_ = 0;
};

// An output counts twice where some of its parts are far smaller than the whole, as scores beside boxes are:
// as a whole, and by those parts.
struct Verdict {
  std::string name;
  Distance distance;
};
std::vector<Verdict> verdicts(const std::vector<Output>& outputs, const std::vector<Distance>& distances);

}  // namespace mlpk::calibrate
