// The kernels of a package for one target: generated for every variant, and shared where they are equal.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "packager/lower/choice.h"

namespace mlpk::lower {

struct KernelUse {
  int number = 0;
  std::vector<std::optional<kernels::Argument>> arguments;  // absent where no variant reads it
  int64_t scratch_bytes = 0;
  ir::Dim work;
  bool shared = false;
};

class KernelLibrary {
 public:
  // Adds to the program's kernels.
  KernelLibrary(Program& program, kernels::Choices choices) : program_(program), choices_(choices) {}

  // `nodes` names the model's, and `overrides` are those that concern them.
  KernelUse add(const plan::Call& call, std::span<const ir::Symbol> symbols,
                const std::vector<std::string>& nodes, const std::vector<const Override*>& overrides);

  bool has_followed(const Override& override) const { return followed_.contains(&override); }

 private:
  Program& program_;
  kernels::Choices choices_;
  std::map<std::vector<std::string>, int> numbers_;  // by the identity of each version
  std::set<const Override*> followed_;
};

}  // namespace mlpk::lower
