// Runs neighbouring calls a few lines at a time, so that what passes between them is never stored whole.
//
//   expand 1x1          depthwise 3x3        project 1x1
//   |  done  |
//   |========| halo --+   |  done  |          |  done  |
//   |########| new  --+-> |########| new  --> |########|  one strip
//   |        |            |        |          |        |
//
// Each buffer in between becomes a band. It holds the new lines of a strip, after the halo: the earlier lines
// that a window still needs, which are moved to its front. So no line is computed twice, and each is computed
// just as a whole layer would compute it. Kernels still count lines from the top, and are given the address
// at which line 0 would lie.
//
// Before its first strip, a run of strips takes a few that have no results, to fill the halos. That is also
// how a thread starts in the middle of an image.
#pragma once

#include "packager/plan/plan.h"

namespace mlpk::plan {

// Wherever that is estimated to save traffic with what lies beyond Options::cache_bytes.
void strips_for_cache(Plan& plan, const Options& options);

// If the first step only quantises an input, for it and the next: those bytes are then never stored whole.
bool strips_for_input(Plan& plan, const Options& options);

// The fewest and tallest strips that keep what is alive within Options::most_arena_bytes, or as near as any
// can.
void strips_for_memory(Plan& plan, const Options& options);

}  // namespace mlpk::plan
