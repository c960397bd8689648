// State that a call adds to where it lies, as a decoder does to its keys and values.
//
// Other state is there twice, and a call reads one copy and writes the other. A cache is there once, laid out
// at its capacity, so that its elements stay put as it grows:
//
//   head 0  | past      | new |   free   |
//   head 1  | past      | new |   free   |   journal
//
// Its length is moved only once the call has succeeded, so a failed append has changed nothing. A Scatter may
// also overwrite what is there. It saves that in the journal, from which a failed call is undone.
#pragma once

#include "packager/ir/append.h"
#include "packager/plan/view.h"

namespace mlpk::plan {

struct Cache {
  int input = 0;
  int output = 0;
  Extents capacity;
  int64_t journal = 0;  // its byte offset, or 0 if there is none
  int64_t bytes = 0;    // with the journal
  size_t kept = 0;      // see ir::Append
};

std::vector<Cache> find_caches(const ir::Graph& graph);

// Whether a Scatter writes whole rows of its updates, each to one place.
bool scatters_rows(const ir::Node& scatter);

}  // namespace mlpk::plan
