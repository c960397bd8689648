// What `mlpack run` prints of a call's results: summaries and rankings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/manifest.h"
#include "formats/tensor.h"
#include "formats/value/node.h"

namespace mlpk::cli {

// Asks for the largest elements along the last axis.
struct Ranking {
  int64_t count = 0;                // 0 for none
  std::vector<std::string> labels;  // for the outputs whose last axis has that length
};

// The lengths of those axes, each once.
Extents class_counts(const std::vector<Tensor>& outputs);

std::string outputs_text(const manifest::Function& function, const std::vector<Tensor>& outputs,
                         const Ranking& ranking);
value::Node outputs_json(const manifest::Function& function, const std::vector<Tensor>& outputs,
                         const Ranking& ranking);

}  // namespace mlpk::cli
