// Compiles graphs, loads the code into this process, and runs it under conditions that expose its faults.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "packager/compile.h"
#include "packager/prelude/mlpk_frame.h"

namespace mlpk::testing {

// The host's variants that this CPU can run.
target::Target runnable_target();

struct Outcome {
  int status = MLPK_OK;
  std::vector<Tensor> outputs;
};

// Each buffer of a run has exactly the size that the code asks for, and starts or ends at a page that cannot
// be touched. Inputs and weights cannot be written, and the rest starts as NaNs.
struct Conditions {
  uint32_t variant = 0;
  uint32_t threads = 1;
  bool guard_start = false;
};

class Compiled {
 public:
  // Where the variable MLPK_KEEP names a folder, the sources are left in a new folder within it.
  Compiled(std::span<const ir::Graph* const> graphs, const target::Target& target,
           CompileOptions options = {});

  // `shapes` are those that the outputs should have. Throws if they turn out to have others.
  Outcome run(size_t function, std::span<const Tensor> inputs, std::span<const Extents> shapes,
              const Conditions& conditions) const;

  const emit::TargetCode& code() const { return code_; }

 private:
  using Body = int (*)(const mlpk_frame*);

  emit::TargetCode code_;
  int64_t alignment_;
  std::shared_ptr<void> library_;
  const Body* bodies_ = nullptr;
};

// Empty if the two agree, and otherwise the first element that differs. Floats may be apart by `tolerance`
// times the larger of 1 and the expected value.
std::string difference(const Tensor& actual, const Tensor& expected, double tolerance);

}  // namespace mlpk::testing
