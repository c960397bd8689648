// The limits on models. docs/limits.md explains each, and tests/conformance/test_model_limits.py tries both
// its sides.
#pragma once

#include <cstdint>

#include "formats/base/allowance.h"

namespace mlpk::model_limits {

constexpr int kRank = 64;                           // NumPy's
constexpr int64_t kTensorBytes = int64_t{1} << 48;  // leaves room in an int64_t for padding and sums
constexpr int64_t kWindow = INT32_MAX;              // span, stride and padding on one axis
constexpr int kPorts = 1024;                        // a function's inputs, and its outputs
constexpr int kSignatures = 256;

constexpr int kNesting = 100;         // of subgraphs and functions
constexpr int kMessageNesting = 400;  // a subgraph takes three levels of protobuf, and a type two

constexpr int kListLength = 1 << 16;  // a sequence, or a list of sizes or axes
constexpr int kUnrolledTrips = 4096;
constexpr int kEinsumOperands = 32;
constexpr int kTransformLength = 1 << 20;
constexpr int kInterpolatedAxes = 6;

constexpr int kSymbols = 1 << 14;
constexpr int kFormulaParts = 1 << 14;
constexpr int kFormulaNesting = 100;

// By the nodes in the file.
constexpr Proportion kNodes = {1 << 17, 4, "nodes"};

// By the bytes of the model's files and of its --const inputs. A step is about one multiply-add.
constexpr Proportion kExpandedBytes = {1 << 28, 128, "bytes"};
constexpr Proportion kImportBytes = {1 << 28, 128, "bytes"};
constexpr Proportion kImportAlgebra = {1 << 25, 128, "steps"};
constexpr Proportion kFoldedBytes = {1 << 28, 128, "bytes"};
constexpr Proportion kFoldingSteps = {int64_t{1} << 32, 4096, "steps"};
constexpr Proportion kPackedBytes = {1 << 29, 256, "bytes"};
constexpr Proportion kVectorBytes = {1 << 30, 128, "bytes"};
constexpr Proportion kVectorSteps = {int64_t{1} << 35, 4096, "steps"};

}  // namespace mlpk::model_limits
