// What `mlpack run` prints of a call's results: summaries and rankings.
#pragma once

#include <string>
#include <vector>

#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"
#include "formats/value/node.h"
#include "runtime/feed/results.h"

namespace mlpk::cli {

// Those that --only leaves.
struct Outputs {
  feed::Results all;
  std::vector<size_t> positions;  // among the function's

  feed::Tensors whole() const { return chosen(all.whole()); }
  void each_part(const std::function<void(const feed::Tensors&)>& visit) const {
    all.each_part([&](const feed::Tensors& part) { visit(chosen(part)); });
  }
  feed::Tensors chosen(const feed::Tensors& tensors) const;
};

// Asks for the largest elements along the last axis.
struct Ranking {
  int64_t count = 0;                // 0 for none
  std::vector<std::string> labels;  // for the outputs whose last axis has that length
};

// The lengths of those axes, each once.
Extents class_counts(const std::vector<Tensor>& outputs);

// The string that an integer element stands for, if the model has one.
const std::string* label_of_element(const manifest::Port& port, const Tensor& tensor, int64_t index);

std::string outputs_text(const manifest::Function& function, const Outputs& chosen, const Ranking& ranking);
value::Node outputs_json(const manifest::Function& function, const Outputs& chosen, const Ranking& ranking);

}  // namespace mlpk::cli
