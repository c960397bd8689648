// What `mlpack run` does with a call's results: files, summaries and rankings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/manifest.h"
#include "formats/tensor.h"
#include "formats/value/node.h"

namespace mlpk::cli {

// By its extension, `path` is a .npz of all outputs, a .npy or .pb of the only one, or else a folder of
// output_N files whose extension is `format`.
bool names_a_folder(const std::string& path);
void write_outputs(const manifest::Function& function, const std::vector<Tensor>& outputs,
                   const std::string& path, const std::string& format);

// Asks for the largest elements along the last axis.
struct Ranking {
  int64_t count = 0;                // 0 for none
  std::vector<std::string> labels;  // for the outputs whose last axis has that length
};

// One label a line. Fails unless their number fits one of the outputs.
std::vector<std::string> read_labels(const std::string& path, const std::vector<Tensor>& outputs);

std::string outputs_text(const manifest::Function& function, const std::vector<Tensor>& outputs,
                         const Ranking& ranking);
value::Node outputs_json(const manifest::Function& function, const std::vector<Tensor>& outputs,
                         const Ranking& ranking);

}  // namespace mlpk::cli
