#include "packager/calibrate/statistics.h"

#include <eigen3/Eigen/Cholesky>

namespace mlpk::calibrate {
namespace {

// With an offset that varies, since a fixed stride could stay in one column of a picture.
int64_t nth_of(int64_t i, int64_t count, int64_t total) {
  constexpr int64_t kPrime = 7919;
  return i * total / count + (i + 1) * kPrime % (total / count);
}

}  // namespace

void Moments::start(int64_t channels) {
  if (count_ > 0) return;
  low_ = Channels::Constant(channels, HUGE_VALF);
  high_ = -low_;
  sums_ = squares_ = Eigen::ArrayXd::Zero(channels);
}

void Moments::add(const Positions& x) {
  start(x.rows());
  count_ += x.cols();
  for (int64_t i = 0; i < x.cols(); ++i) {
    const float* column = &x(0, i);
    for (int64_t c = 0; c < x.rows(); ++c) {
      low_.data()[c] = std::min(low_.data()[c], column[c]);
      high_.data()[c] = std::max(high_.data()[c], column[c]);
      sums_.data()[c] += column[c];
      squares_.data()[c] += double{column[c]} * column[c];
    }
  }
}

void Moments::merge(const Moments& other) {
  if (other.count_ == 0) return;
  start(other.low_.size());
  count_ += other.count_;
  low_ = low_.min(other.low_);
  high_ = high_.max(other.high_);
  sums_ += other.sums_;
  squares_ += other.squares_;
}

Channels Moments::mean() const { return (sums_ / count_).cast<float>(); }

Channels Moments::variance() const {
  return (squares_ / count_ - (sums_ / count_).square()).max(0).cast<float>();
}

void Excerpt::add(const Positions& x, int64_t most) {
  channels_ = x.rows();
  const int64_t count = std::min<int64_t>(most, x.cols());
  for (int64_t i = 0; i < count; ++i) {
    const float* column = &x(0, nth_of(i, count, x.cols()));
    numbers_.insert(numbers_.end(), column, column + channels_);
  }
}

void Excerpt::merge(const Excerpt& other) {
  channels_ = std::max(channels_, other.channels_);
  numbers_.insert(numbers_.end(), other.numbers_.begin(), other.numbers_.end());
}

Matrix Excerpt::matrix(int64_t most) const {
  const Eigen::Map<const Matrix> all(numbers_.data(), channels_, count());
  Matrix chosen(channels_, std::min(most, count()));
  for (int64_t i = 0; i < chosen.cols(); ++i) chosen.col(i) = all.col(nth_of(i, chosen.cols(), count()));
  return chosen;
}

void Covariance::add(const Excerpt& excerpt) {
  if (excerpt.count() == 0) return;
  const Matrix x = excerpt.matrix();
  count_ += x.cols();
  for (int64_t first = 0; first < x.rows(); first += kSide) {
    const int64_t side = std::min(kSide, x.rows() - first);
    if (std::ssize(squares_) <= first / kSide) squares_.emplace_back(Eigen::MatrixXf::Zero(side, side));
    squares_[first / kSide].selfadjointView<Eigen::Lower>().rankUpdate(x.matrix().middleRows(first, side));
  }
}

std::vector<Eigen::MatrixXf> Covariance::factors(float damping) const {
  constexpr float kLeastShare = 0.01F;
  std::vector<Eigen::MatrixXf> all;
  for (const Eigen::MatrixXf& sums : squares_) {
    const Channels own = sums.diagonal();
    std::vector<float> sorted(own.begin(), own.end());
    std::ranges::sort(sorted);
    const float usual = std::max(sorted[sorted.size() / 2], kLeastShare * own.mean());
    const float doubt = static_cast<float>(sums.rows()) / static_cast<float>(8 * count_);
    Eigen::MatrixXf damped = sums;
    damped.diagonal().array() += (damping + doubt) * (usual + kLeastShare * own);
    const Eigen::LLT<Eigen::MatrixXf> cholesky(damped / usual);
    const Eigen::MatrixXf lower = cholesky.matrixL();
    if (cholesky.info() != Eigen::Success || !lower.allFinite()) return {};
    all.push_back(lower);
  }
  return all;
}

}  // namespace mlpk::calibrate
