#include "runtime/feed/results.h"

#include <algorithm>

#include <utility>

#include "formats/base/error.h"

namespace mlpk::feed {

void Results::add(const Tensors& part) {
  if (first_.empty()) {
    first_ = part;
    return;
  }
  if (spools_.empty()) spill(first_);
  spill(part);
}

void Results::spill(const Tensors& part) {
  for (size_t i = 0; i < part.size(); ++i) {
    if (!std::ranges::equal(std::span(part[i].shape()).subspan(1), std::span(first_[i].shape()).subspan(1)))
      fail("an output is {} for the first rows, and {} for later ones", describe(first_[i]),
           describe(part[i]));
    if (i == spools_.size()) spools_.emplace_back(beside_);
    spools_[i].write(part[i].bytes());
  }
  rows_ += part[0].shape()[0];
}

Tensors Results::rows(int64_t first, int64_t count) const {
  Tensors tensors;
  for (size_t i = 0; i < first_.size(); ++i) {
    Extents shape = first_[i].shape();
    const int64_t row_bytes = first_[i].byte_count() / std::exchange(shape[0], count);
    tensors.emplace_back(first_[i].dtype(), shape,
                         spools_[i].bytes().slice(first * row_bytes, count * row_bytes).shared());
  }
  return tensors;
}

Tensors Results::whole() const { return spools_.empty() ? first_ : rows(0, rows_); }

void Results::each_part(const std::function<void(const Tensors&)>& visit) const {
  if (spools_.empty()) return visit(first_);
  const int64_t step = first_[0].shape()[0];
  for (int64_t first = 0; first < rows_; first += step) visit(rows(first, std::min(step, rows_ - first)));
}

}  // namespace mlpk::feed
