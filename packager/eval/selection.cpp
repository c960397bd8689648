#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "formats/base/error.h"
#include "packager/eval/combine.h"
#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"
#include "packager/ir/forest.h"

namespace mlpk::eval {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// Unsigned keys that compare as the elements do, or the other way round if `reversed`. NaN gets `nan_key`.
std::vector<uint64_t> order_keys(const Tensor& x, bool reversed, uint64_t nan_key) {
  const uint64_t flip = reversed ? UINT64_MAX : 0;
  if (!is_float(x.dtype())) {
    const uint64_t sign = is_signed(x.dtype()) ? kSignBit : 0;
    std::vector<uint64_t> keys = read_all<uint64_t>(x);
    for (uint64_t& key : keys) key ^= sign ^ flip;
    return keys;
  }
  std::vector<uint64_t> keys;
  for (const double element : read_all<double>(x)) {
    const auto magnitude = std::bit_cast<uint64_t>(std::fabs(element));
    keys.push_back(std::isnan(element) ? nan_key
                                       : (element < 0 ? kSignBit - magnitude : kSignBit + magnitude) ^ flip);
  }
  return keys;
}

// In f32, as the models' authors compute it, since a threshold can turn a rounding into another answer.
bool overlaps(const float* a, const float* b, float threshold) {
  const float height = combine(ir::Reduction::Min, a[2], b[2]) - combine(ir::Reduction::Max, a[0], b[0]);
  const float width = combine(ir::Reduction::Min, a[3], b[3]) - combine(ir::Reduction::Max, a[1], b[1]);
  const float shared = height * width;
  const float areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
  return height > 0 && width > 0 && shared / (areas - shared) > threshold;
}

bool passes(const ir::Forest::Node& node, double feature) {
  using enum ir::Forest::Test;
  if (std::isnan(feature)) return node.nan_is_true;
  switch (node.test) {
    case Le: return feature <= node.threshold;
    case Lt: return feature < node.threshold;
    case Ge: return feature >= node.threshold;
    case Gt: return feature > node.threshold;
    case Eq: return feature == node.threshold;
    case Ne: return feature != node.threshold;
    case Leaf: break;
  }
  bug("a leaf has no test");
}

}  // namespace

Tensor compute(const ir::ArgReduce& op, const Call& call) {
  const Lines lines(call.inputs[0].shape(), op.axis);
  const std::vector<uint64_t> keys = order_keys(call.inputs[0], !op.largest, UINT64_MAX);
  Tensor result = call.zeros();
  for (int64_t line = 0; line < lines.count(); ++line) {
    const Run at = lines[line];
    int64_t& best = result.mutable_data<int64_t>()[line];
    for (int64_t i = 1; i < lines.length; ++i) {
      if (op.last ? keys[at[i]] >= keys[at[best]] : keys[at[i]] > keys[at[best]]) best = i;
    }
  }
  return result;
}

Tensor compute(const ir::Sort& op, const Call& call) {
  const Lines lines(call.inputs[0].shape(), call.inputs[0].rank() - 1);
  const std::vector<uint64_t> keys =
      order_keys(call.inputs[0], op.descending, op.descending ? 0 : UINT64_MAX);
  const int64_t count = call.shape.back();
  MLPK_ASSERT(count <= lines.length);
  Tensor result = call.zeros();
  std::vector<int64_t> positions(lines.length);
  for (int64_t line = 0; line < lines.count(); ++line) {
    const uint64_t* key = keys.data() + line * lines.length;
    std::iota(positions.begin(), positions.end(), 0);
    std::partial_sort(positions.begin(), positions.begin() + count, positions.end(),
                      [&](int64_t a, int64_t b) { return key[a] != key[b] ? key[a] < key[b] : a < b; });
    std::copy_n(positions.begin(), count, result.mutable_data<int64_t>() + line * count);
  }
  return result;
}

std::vector<Tensor> compute(const ir::Compact& /*op*/, const Call& call) {
  Tensor positions = call.zeros();
  int64_t count = 0;
  for (int64_t i = 0; i < positions.size(); ++i) {
    if (call.inputs[0].data<uint8_t>()[i] != 0) positions.mutable_data<int64_t>()[count++] = i;
  }
  return {positions, Tensor::from_bytes(DType::I64, {}, &count)};
}

Tensor compute(const ir::Suppress& /*op*/, const Call& call) {
  const float threshold = *call.inputs[2].data<float>();
  const int64_t limit = call.inputs[3].as_int(0);
  const int64_t n = call.shape[1];
  Tensor result = call.zeros();
  for (int64_t start = 0; start < result.size(); start += n) {
    std::vector<const float*> kept;
    for (int64_t i = start; i < start + n && std::ssize(kept) < limit; ++i) {
      const float* box = call.inputs[0].data<float>() + 4 * i;
      const auto suppresses = [&](const float* other) { return overlaps(other, box, threshold); };
      if (call.inputs[1].data<uint8_t>()[i] == 0 || std::ranges::any_of(kept, suppresses)) continue;
      kept.push_back(box);
      result.mutable_data<uint8_t>()[i] = 1;
    }
  }
  return result;
}

Tensor compute(const ir::TreeEnsemble& op, const Call& call) {
  const ir::Forest& forest = *op.forest;
  const std::vector<double> x = read_all<double>(call.inputs[0]);
  const int64_t features = call.inputs[0].shape()[1];
  std::vector<double> totals(element_count(call.shape));
  std::vector<bool> has_vote(totals.size());
  for (int64_t row = 0; row < call.shape[0]; ++row) {
    for (const int32_t root : forest.roots) {
      const ir::Forest::Node* node = &forest.nodes[root];
      while (node->test != ir::Forest::Test::Leaf) {
        node =
            &forest.nodes[passes(*node, x[row * features + node->feature]) ? node->if_true : node->if_false];
      }
      for (const ir::Forest::Vote& vote : node->votes) {
        const int64_t at = row * forest.targets + vote.target;
        totals[at] = has_vote[at] ? combine(forest.combine, totals[at], vote.weight) : vote.weight;
        has_vote[at] = true;
      }
    }
  }
  return tensor_of(call.dtype, call.shape, totals);
}

}  // namespace mlpk::eval
