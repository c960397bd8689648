// Lays the intermediate buffers out in one arena.
//
// Number the steps. A buffer is then a rectangle: as wide as the steps from its first use to its last, and
// as high as its bytes. The task is to slide the rectangles up or down until none overlap, keeping the pile
// low. Placing the highest first, each in the lowest gap that fits, comes close to the most bytes alive at
// one step, which no layout can beat. In a chain a -> b -> c, c does not overlap a in time, and takes its
// place:
//
//   bytes |     [ b ]
//         | [ a ] [ c ]
//         +------------- steps
//
// A buffer that enters a loop is alive to the loop's end, since the next trip reads it again.
//
// Where outputs may overlap their inputs (overlap.h), each must start below the last. So a second layout is
// tried that places the buffers in the order of time, growing the pile upwards or downwards. The lowest pile
// so far may leave no room for the outputs to come, so it is a beam search, which goes on with several.
#pragma once

#include <vector>

#include "packager/plan/plan.h"

namespace mlpk::plan {

struct Lifetime {
  int first = -1;  // -1 for a buffer that no step uses
  int last = -1;
  bool read_first = false;

  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

// By buffer.
std::vector<Lifetime> lifetimes(const Plan& plan);

// The same in the positions of the plan's own steps, from 0, as if nothing were nested in them.
std::vector<Lifetime> outer_lifetimes(const Plan& plan);

// The most bytes of arena buffers that are alive at one step.
int64_t peak_bytes(const Plan& plan);

// Sets each arena buffer's position, and the plan's arena_bytes.
void assign_arena(Plan& plan, const Options& options);

}  // namespace mlpk::plan
