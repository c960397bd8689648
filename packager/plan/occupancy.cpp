#include "packager/plan/occupancy.h"

#include <algorithm>
#include <bit>

#include "formats/base/checked.h"

namespace mlpk::plan {
namespace {

// A search passes this many separate pieces at least, before it skips to as many from the top.
constexpr int kMostPieces = 64;

}  // namespace

Occupancy::Occupancy(int steps) : leaves_(std::bit_ceil(static_cast<size_t>(steps))), tree_(2 * leaves_) {}

int64_t Occupancy::take(int first, int last, int64_t bytes) {
  std::vector<Subtree*> within;
  for (size_t low = leaves_ + first, high = leaves_ + last + 1; low < high; low /= 2, high /= 2) {
    if (low % 2 == 1) within.push_back(&tree_[low++]);
    if (high % 2 == 1) within.push_back(&tree_[--high]);
  }
  std::vector<Subtree*> around;  // the first or the last step
  for (size_t low = (leaves_ + first) / 2, high = (leaves_ + last) / 2; low > 0; low /= 2, high /= 2) {
    around.push_back(&tree_[low]);
    if (high != low) around.push_back(&tree_[high]);
  }

  std::vector<const Ranges*> taken;
  for (const Subtree* subtree : within) taken.push_back(&subtree->sometime);
  for (const Subtree* subtree : around) taken.push_back(&subtree->throughout);
  std::erase_if(taken, [](const Ranges* ranges) { return ranges->empty(); });
  const int64_t position = lowest_gap(taken, bytes);

  const Range range{position, checked_add(position, bytes)};
  for (Subtree* subtree : within) {
    add(subtree->throughout, range);
    add(subtree->sometime, range);
  }
  for (Subtree* subtree : around) add(subtree->sometime, range);
  return position;
}

void Occupancy::add(Ranges& ranges, Range range) {
  const auto from = std::ranges::lower_bound(ranges, range.begin, {}, &Range::end);
  const auto to = std::ranges::upper_bound(ranges, range.end, {}, &Range::begin);
  if (from == to) {
    ranges.insert(from, range);
    return;
  }
  *from = {std::min(range.begin, from->begin), std::max(range.end, (to - 1)->end)};
  ranges.erase(from + 1, to);
}

int64_t Occupancy::lowest_gap(const std::vector<const Ranges*>& taken, int64_t bytes) {
  int64_t top = 0;
  for (const Ranges* ranges : taken) top = std::max(top, ranges->back().end);
  int64_t position = 0;
  for (int round = 1;; ++round) {
    const int64_t start = position;
    for (const Ranges* ranges : taken) {
      const auto next = std::ranges::upper_bound(*ranges, position, {}, &Range::end);
      if (next != ranges->end() && next->begin - position < bytes) position = next->end;
    }
    if (position == start) return position;
    // No piece is smaller than `bytes`, so few lie above this.
    if (round == kMostPieces)
      position += std::max<int64_t>((top - position) / bytes - kMostPieces, 0) * bytes;
  }
}

}  // namespace mlpk::plan
