// Holds generated code against the interpreter, and finds the model's node at which the two part.
//
// Each function is compiled twice. As it is built, only its outputs can be seen. With its probes (probes.h)
// as further outputs, every node can be, but less is fused. A difference then has one of these causes:
//
//   - A probe is not what the interpreter makes of the compiled code's own operands. That node is wrong, even
//     if no output shows it.
//   - Every node is right, and yet an output is off. Walking back from it leads to the node at which rounding
//     errors first grew past the tolerance. If that is a comparison or a rounding and few elements are
//     affected, the operand lay on a boundary, and both answers are right.
//   - Only the code as it is built is off. The graph is then cut ever shorter, which keeps the fusion before
//     the cut, until the shortest part that is off is found.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/tensor/compare.h"
#include "packager/compile.h"

namespace mlpk::check {

struct Departure {
  enum class Cause : uint8_t { Wrong, Rounding, Boundary, Fusion };
  Cause cause = Cause::Wrong;
  std::string target;
  std::string variant;
  size_t call = 0;
  std::string node;                  // the model's; empty if none could be singled out
  std::string place;                 // such as `in trip 2 of "loop"`; empty at the top of the function
  std::string detail;                // how the node's result differs, or the status of a call that failed
  std::string output;                // how the first output that differs does so; empty if none does
  std::vector<std::string> kernels;  // that compute the node
  std::string cure;                  // a pass without which the node agrees; empty if there is none
};

struct Verdict {
  size_t nodes = 0;             // of the model, that were compared
  std::vector<Departure> ties;  // at most one for each target
  std::optional<Departure> departure;
};

// Generates the code of a graph. Tests put faults in here.
using Generator =
    std::function<emit::TargetCode(const ir::Graph&, const target::Target&, const CompileOptions&)>;
emit::TargetCode generate(const ir::Graph& graph, const target::Target& target,
                          const CompileOptions& options);

struct Settings {
  std::vector<target::Target> targets;
  CompileOptions compile;
  Tolerance nodes;  // for each node's floats
  Tolerance outputs;
  int jobs = 1;
  Generator generator = generate;
};

// Each call has a tensor for every input, state included, and the interpreter must accept it. The graph calls
// no C and no import.
Verdict check_graph(const ir::Graph& graph, const std::vector<std::vector<Tensor>>& calls,
                    const Settings& settings);

}  // namespace mlpk::check
