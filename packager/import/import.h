// From a model file to a graph.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "formats/file.h"
#include "formats/tensor.h"
#include "packager/ir/graph.h"

namespace mlpk::import {

// The sizes that a dimension may take: "4" or "1..512".
struct SizeRange {
  int64_t min = 0;
  int64_t max = 0;
};

struct Options {
  std::map<std::string, SizeRange> dims;                    // --dim, by the dimension's name
  std::map<std::string, std::vector<SizeRange>> shapes;     // --shape, by the input's name
  std::map<std::string, Tensor> constants;                  // --const, by the input's name
  std::vector<std::pair<std::string, std::string>> states;  // --state: (output, input)
  std::function<void(const std::string&)> note;             // tells the user of a choice made for them
};

struct Model {
  std::string path;
  ir::Graph graph;
  std::vector<std::string> external_files;  // other files that were read
  Bytes file;                               // the model file as it was read
  std::string signature;                    // its key, in a file that has several
};

// Imports each ONNX or TFLite file, which gives one model for each of its signatures.
// An option applies to every model that has its name, and one that fits none is an
// Error with suggestions. One Error lists every node that cannot be compiled.
std::vector<Model> import_models(const std::vector<std::string>& paths, const Options& options);

}  // namespace mlpk::import
