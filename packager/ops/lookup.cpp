#include "packager/ops/lookup.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace mlpk::ops {

// A binary search without branches: each step moves on by half as far as the one before, if that does not
// pass the value.
Value find_key(ir::Builder& b, Value x, const Tensor& keys) {
  const bool real = is_float(keys.dtype());
  ir::Ints order;
  int64_t nan_position = keys.size();
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (real && std::isnan(keys.as_double(i))) {
      nan_position = i;
    } else {
      order.push_back(i);
    }
  }
  std::ranges::sort(order, [&](int64_t i, int64_t j) {
    return real ? std::pair(keys.as_double(i), i) < std::pair(keys.as_double(j), j)
                : std::pair(keys.as_int(i), i) < std::pair(keys.as_int(j), j);
  });

  Value missing = b.size(keys.size());
  if (nan_position != keys.size()) missing = b.select(b.eq(x, x), missing, static_cast<double>(nan_position));
  if (order.empty()) return b.broadcast(b.with_rank(missing, x.rank()), x.shape());

  // Integers that lie close together index a table.
  constexpr int64_t kSpread = 8;
  const double low = keys.as_double(order.front());
  const double span = keys.as_double(order.back()) - low + 1;
  if (is_signed(keys.dtype()) && !real && std::abs(low) < INT32_MAX &&
      span <= static_cast<double>(kSpread * keys.size())) {
    ir::Ints table(static_cast<size_t>(span) + 2, keys.size());
    for (const int64_t i : order) table[keys.as_int(i) - static_cast<int64_t>(low) + 1] = i;
    return b.take(b.ints(table), b.sub(b.clamp(b.cast(x, DType::I64), low - 1, low + span), low - 1), 0);
  }

  const Value positions = b.ints(order);
  const Value sorted = b.take(b.constant(keys), positions, 0);
  Value at = b.size(0);
  for (size_t step = std::bit_floor(order.size() - 1); step > 0; step /= 2) {
    const Value next = b.min(b.add(at, static_cast<double>(step)), static_cast<double>(order.size() - 1));
    at = b.select(b.le(b.take(sorted, next, 0), x), next, at);
  }
  const Value found = b.eq(b.take(sorted, at, 0), x);
  return b.select(found, b.take(positions, at, 0), missing);
}

}  // namespace mlpk::ops
