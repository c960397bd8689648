// Which bytes of an arena are taken at which steps, for placing n buffers in about n log n time.
//
// The steps are the leaves of a binary tree, so any span of them is a few whole subtrees. Each subtree knows
// the bytes that are taken throughout its steps, and those taken at any of them. Neighbouring ranges of bytes
// are joined, so ten thousand buffers that lie side by side are passed in one look.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace mlpk::plan {

class Occupancy {
 public:
  explicit Occupancy(int steps);

  // Takes the lowest `bytes` that are free from step `first` to step `last`, and gives their position. Where
  // the pile is in very many pieces it looks only at the bottom and the top. Calls come largest first.
  int64_t take(int first, int last, int64_t bytes);

 private:
  struct Range {
    int64_t begin;
    int64_t end;
  };
  using Ranges = std::vector<Range>;  // ascending, with gaps between them

  struct Subtree {
    Ranges throughout;
    Ranges sometime;
  };

  static void add(Ranges& ranges, Range range);
  static int64_t lowest_gap(const std::vector<const Ranges*>& taken, int64_t bytes);

  size_t leaves_;
  std::vector<Subtree> tree_;  // the children of i are 2i and 2i + 1
};

}  // namespace mlpk::plan
