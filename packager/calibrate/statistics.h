// What is gathered of a tensor over the samples. Each sample fills its own, and those are merged in the
// samples' order, so that no result depends on the number of threads.
#pragma once

#include <vector>

#include "packager/calibrate/numbers.h"

namespace mlpk::calibrate {

// For each channel.
class Moments {
 public:
  void add(const Positions& x);
  void merge(const Moments& other);

  int64_t count() const { return count_; }
  bool is_usable() const { return count_ > 0 && squares_.cast<float>().allFinite(); }
  const Channels& low() const { return low_; }
  const Channels& high() const { return high_; }
  Channels mean() const;
  Channels variance() const;

 private:
  void start(int64_t channels);

  int64_t count_ = 0;
  Channels low_;
  Channels high_;
  Eigen::ArrayXd sums_;
  Eigen::ArrayXd squares_;
};

// Some positions, whole.
class Excerpt {
 public:
  // Takes up to `most` of them, evenly spread.
  void add(const Positions& x, int64_t most);
  void merge(const Excerpt& other);

  int64_t count() const { return channels_ == 0 ? 0 : std::ssize(numbers_) / channels_; }
  Matrix matrix(int64_t most = INT64_MAX) const;

 private:
  int64_t channels_ = 0;
  std::vector<float> numbers_;
};

// The mean products of channels with one another. It is kept in squares along the diagonal, so that its
// memory grows only in step with the channels.
class Covariance {
 public:
  static constexpr int64_t kSide = 2048;

  void add(const Excerpt& excerpt);

  // For each square, the lower triangle L of L * transpose(L), with `damping` times the usual diagonal added
  // for what the samples did not show. Empty without samples.
  std::vector<Eigen::MatrixXf> factors(float damping) const;

 private:
  int64_t count_ = 0;
  std::vector<Eigen::MatrixXf> squares_;
};

}  // namespace mlpk::calibrate
