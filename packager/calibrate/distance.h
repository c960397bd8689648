// How far a narrowed model's outputs lie from the float model's.
#pragma once

#include "packager/calibrate/outputs.h"

namespace mlpk::calibrate {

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
