// By decimation in frequency, in doubles.
#include <complex>
#include <numbers>

#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {
namespace {

using Row = std::vector<std::complex<double>>;

Row transform(const Row& x, int sign) {
  if (x.size() == 1) return x;
  const size_t half = x.size() / 2;
  Row sums;
  Row differences;
  for (size_t i = 0; i < half; ++i) {
    const double angle = sign * std::numbers::pi * static_cast<double>(i) / static_cast<double>(half);
    sums.push_back(x[i] + x[i + half]);
    differences.push_back((x[i] - x[i + half]) * std::polar(1.0, angle));
  }
  const Row even = transform(sums, sign);
  const Row odd = transform(differences, sign);
  Row bins;
  for (size_t i = 0; i < half; ++i) bins.insert(bins.end(), {even[i], odd[i]});
  return bins;
}

}  // namespace

Tensor compute(const ir::Fourier& op, const Call& call) {
  const std::vector<double> x = read_all<double>(call.inputs[0]);
  const size_t parts = call.inputs[0].shape().back();
  std::vector<double> result;
  Row row;
  for (size_t i = 0; i < x.size(); i += parts) {
    row.emplace_back(x[i], parts == 2 ? x[i + 1] : 0);
    if (std::ssize(row) < call.shape[1]) continue;
    for (const std::complex<double> bin : transform(row, op.sign))
      result.insert(result.end(), {bin.real(), bin.imag()});
    row.clear();
  }
  return tensor_of(call.dtype, call.shape, result);
}

}  // namespace mlpk::eval
