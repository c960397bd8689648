// The calls that a package carries to check itself. Expected outputs come from the user's files or from the
// interpreter on the graph as it was imported, and never from generated code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/package/manifest.h"
#include "packager/ir/graph.h"

namespace mlpk::check {

// The tensors of one call, in the order of the function's inputs and outputs, which leave out state.
struct Example {
  std::vector<Tensor> inputs;
  std::vector<std::optional<Tensor>> outputs;  // the interpreter gives those that are absent
};

// Reads a .npz keyed by the names of inputs and, optionally, outputs; a tensor file, for a function with one
// input; or a folder of input_N and output_N files. Fails if they do not fit the signature.
Example read_example(const std::string& path, const ir::Signature& signature);

// How far an output is from what it would be without --weights or --precision, as shares of that.
struct OutputError {
  std::string output;
  double largest = 0;  // of scale_of()
  double root_mean_square = 0;
};

struct TestVectors {
  std::vector<manifest::TestVector> vectors;
  std::vector<std::pair<std::string, Chunks>> files;  // with their paths
  std::optional<std::string> why_none;
  std::vector<std::vector<Tensor>> calls;  // every input, state included, of each call that was interpreted
  std::vector<OutputError> errors;         // the worst over the calls
};

// One vector for each example, or seeded ones if there is no example. State carries from each to the next.
// Files go under `folder`. `relative_tolerance` replaces the one that the graph's arithmetic suggests.
// Seeded vectors are left out if they would pass the limits for a model of `model_bytes`.
// If the graph was narrowed from `original`, the vectors have its own outputs, and `errors` is against the
// original's, or against the examples' where they have any.
TestVectors make_test_vectors(const std::string& function, const ir::Graph& graph,
                              const std::vector<Example>& examples, const std::string& folder,
                              std::optional<double> relative_tolerance, int64_t model_bytes,
                              const ir::Graph* original = nullptr);

// The positions in the signature of the inputs and outputs that a caller sees.
std::vector<int> public_inputs(const ir::Signature& signature);
std::vector<int> public_outputs(const ir::Signature& signature);

}  // namespace mlpk::check
