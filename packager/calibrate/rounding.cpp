#include "packager/calibrate/rounding.h"

#include <bit>

#include "formats/base/checked.h"

namespace mlpk::calibrate {
namespace {

constexpr int64_t kRun = 32;  // weights of a filter that are rounded between two products of matrices

Channels nearest_codes(const Channels& x, const Channels& scale, DType dtype) {
  const auto high = static_cast<float>(max_value(dtype));
  return (scale == 0).select(0, x / scale).max(dtype == DType::I8 ? -high : -high - 1).min(high).rint();
}

// Four bits are better for clipping a filter's largest weights.
Channels filter_scales(const Matrix& weights, const Rounding& rounding) {
  const Channels whole = weights.abs().rowwise().maxCoeff() / static_cast<float>(max_value(rounding.dtype));
  Channels best = whole;
  Channels least = Channels::Constant(whole.size(), HUGE_VALF);
  for (int tenths = 10; rounding.dtype == DType::I4 && tenths >= 3; --tenths) {
    const Channels scale = whole * (static_cast<float>(tenths) / 10);
    Channels loss = Channels::Zero(whole.size());
    for (const auto column : weights.colwise())
      loss += (column - nearest_codes(column, scale, rounding.dtype) * scale).square();
    best = (loss < least).select(scale, best);
    least = least.min(loss);
  }
  return best.max(rounding.least_scale);
}

// The weight of the largest magnitude goes to about -8, the end that has one step more. A scale is a
// bfloat16.
std::vector<Channels> block_scales(const Matrix& block) {
  const Channels low = block.rowwise().minCoeff();
  const Channels high = block.rowwise().maxCoeff();
  const Channels extreme = (high > -low).select(high, low);
  std::vector<Channels> all;
  for (const float steps : {8.0F, 7.0F, 7.33F, 7.67F, 8.33F, 8.67F, 9.0F, 9.5F}) {
    all.emplace_back((extreme / -steps).unaryExpr([](float scale) {
      return std::isnormal(scale) ? std::bit_cast<float>(std::bit_cast<uint32_t>(scale) & 0xffff0000U) : 0;
    }));
  }
  return all;
}

struct Attempt {
  Matrix codes;
  Channels loss;
};

// `carried` is what the errors beyond this run add to each of its terms.
Attempt round_run(const Matrix& weights, Matrix carried, const Eigen::MatrixXf& lower, const Channels& scale,
                  DType dtype) {
  Attempt attempt{weights, Channels::Zero(weights.rows())};
  for (int64_t k = weights.cols() - 1; k >= 0; --k) {
    attempt.codes.col(k) = nearest_codes(weights.col(k) + carried.col(k) / lower(k, k), scale, dtype);
    const Channels error = weights.col(k) - attempt.codes.col(k) * scale;
    attempt.loss += (carried.col(k) + lower(k, k) * error).square();
    for (int64_t j = 0; j < k; ++j) {
      if (lower(k, j) != 0) carried.col(j) += lower(k, j) * error;
    }
  }
  return attempt;
}

// The columns from `start` on that `lower` is for.
void round_part(const Matrix& weights, const Rounding& rounding, int64_t start, const Eigen::MatrixXf& lower,
                Rounded& result) {
  const int64_t run = rounding.block > 0 ? rounding.block : kRun;
  Eigen::MatrixXf errors(weights.rows(), lower.rows());
  for (int64_t first = (lower.rows() - 1) / run * run; first >= 0; first -= run) {
    const int64_t count = std::min(run, lower.rows() - first);
    const int64_t later = lower.rows() - first - count;
    const Matrix own = weights.middleCols(start + first, count);
    const Matrix carried = errors.rightCols(later) * lower.block(first + count, first, later, count);
    const Eigen::MatrixXf corner = lower.block(first, first, count, count);
    auto scale = result.scales.col((start + first) / result.block);
    auto codes = result.codes.middleCols(start + first, count);

    std::vector<Channels> candidates = {scale};
    if (rounding.block > 0) {
      const Eigen::MatrixXf amends =
          corner.triangularView<Eigen::Lower>().solve<Eigen::OnTheRight>(carried.matrix());
      candidates = block_scales(own + amends.array());
    }
    Channels least = Channels::Constant(weights.rows(), HUGE_VALF);
    for (const Channels& candidate : candidates) {
      const Attempt attempt = round_run(own, carried, corner, candidate, rounding.dtype);
      for (int64_t k = 0; k < count; ++k)
        codes.col(k) = (attempt.loss <= least).select(attempt.codes.col(k), codes.col(k));
      scale = (attempt.loss <= least).select(candidate, scale);
      least = least.min(attempt.loss);
    }
    errors.middleCols(first, count) = own - codes.colwise() * scale;
  }
}

}  // namespace

Matrix Rounded::values() const {
  Matrix all = codes;
  for (int64_t k = 0; k < all.cols(); ++k) all.col(k) *= scales.col(k / block);
  return all;
}

Rounded round_weights(const Matrix& weights, const Rounding& rounding) {
  const int64_t depth = weights.cols();
  const int64_t block = rounding.block > 0 ? rounding.block : depth;
  Rounded result{Matrix::Zero(weights.rows(), depth), Matrix::Zero(weights.rows(), ceil_div(depth, block)),
                 block};
  if (rounding.block == 0) result.scales.col(0) = filter_scales(weights, rounding);
  for (int64_t start = 0, part = 0; start < depth; ++part) {
    if (!rounding.factors.empty()) {
      const Eigen::MatrixXf& lower = rounding.factors[part % rounding.factors.size()];
      round_part(weights, rounding, start, lower, result);
      start += lower.rows();
    } else if (rounding.block > 0) {
      const int64_t count = std::min(block, depth - start);
      round_part(weights, rounding, start, Eigen::MatrixXf::Identity(count, count), result);
      start += count;
    } else {
      result.codes.col(start) = nearest_codes(weights.col(start), result.scales.col(0), rounding.dtype);
      ++start;
    }
  }
  return result;
}

}  // namespace mlpk::calibrate
