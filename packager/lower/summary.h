// What the manifest, the header and the reports say of lowered code: its steps, its memory and its weights.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/package/generated/plan.h"
#include "formats/tensor/tensor.h"
#include "packager/ir/signature.h"
#include "packager/plan/cache.h"

namespace mlpk::lower {

// One kernel call in a body. Its position is the step number that the profile hook is given.
struct StepInfo : manifest::PlanStep {
  int64_t memory_bytes = 0;  // of the arena's buffers that it reads and writes, and of its scratch
};

struct FunctionCode {
  std::string name;  // "predict"
  std::string body;  // the body's symbol
  ir::Signature signature;
  int64_t arena_bytes = 0;    // a multiple of the target's alignment
  int64_t scratch_bytes = 0;  // for each thread; a multiple of the target's alignment
  std::vector<StepInfo> steps;
  std::vector<manifest::PlanBuffer> buffers;
  std::vector<plan::Cache> caches;
  std::map<int64_t, int64_t> kept;  // the bytes that its built-in callees keep, by their place among all such
  std::set<int> imports;            // that it calls, directly or not, as positions in the list of imports
  std::string package;              // of an import
};

// The weights are `size` bytes, zero wherever no piece lies. Pieces are in ascending order.
struct Weights {
  struct Piece {
    int64_t offset = 0;
    Tensor data;
  };
  std::vector<Piece> pieces;
  int64_t size = 0;

  Chunks chunks() const;  // all the bytes, with zeros between the pieces
};

}  // namespace mlpk::lower
