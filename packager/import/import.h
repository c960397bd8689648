// From a model file to a graph.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/base/file.h"
#include "formats/tensor/tensor.h"
#include "packager/import/values.h"
#include "packager/ir/builder.h"

namespace mlpk::import {

struct DeclaredDim {
  std::optional<int64_t> size;  // absent if free
  std::string name;             // of a free one; may be empty
};

struct DeclaredInput {
  std::string name;
  std::optional<DType> dtype;                     // absent for what is no tensor of numbers
  std::optional<std::vector<DeclaredDim>> shape;  // absent if even the rank is unknown
  bool has_default = false;                       // a weight that --const may replace, and no parameter
  bool is_text = false;                           // its i64 are the spans of strings
};

struct Options {
  std::map<std::string, SizeRange> dims;                    // --dim, by the dimension's name
  std::map<std::string, std::vector<SizeRange>> shapes;     // --shape, by the input's name
  std::map<std::string, Tensor> constants;                  // --const, by the input's name
  std::vector<std::pair<std::string, std::string>> states;  // --state: (output, input)
  std::function<void(const std::string&)> note;             // tells the user of a choice made for them
  std::map<std::string, Tensor> numbers;             // --const with a number, which takes the input's type
  std::map<std::string, ir::FunctionPtr> operators;  // that the user computes, by name
  std::optional<std::string> entry;                  // the only signature to import
  std::map<std::string, int64_t> bounds;             // --bound, by the name of a value
  std::optional<std::string> stream;                 // --stream: this dimension gets a long_range()

  // Asked for Builder::may_stretch. See conditions.h.
  std::function<bool(const ir::Dim& size, const ir::Dim& other)> may_stretch;

  // Makes the graph's free symbols and inputs in place of the options above, and gives a value for each of
  // the model's inputs that has no default.
  std::function<std::map<std::string, ir::Value>(ir::Builder& b, const std::vector<DeclaredInput>& inputs)>
      bind;

  // For batch.h: by input, an axis that takes one dimension of this range, whatever else is said of it.
  std::map<std::string, int> probed_axes;
  SizeRange probed_range;
};

// A streamed dimension is imported with a length far beyond any window. Its range still tells that of the
// blocks.
inline constexpr int64_t kLongSignal = 1 << 17;
inline SizeRange long_range(SizeRange blocks) {
  return {kLongSignal + blocks.min, 2 * kLongSignal + blocks.max};
}
inline SizeRange block_range(const ir::Symbol& time) {
  return {time.min - kLongSignal, time.max - 2 * kLongSignal};
}

struct Model {
  std::string path;
  ir::Graph graph;
  std::vector<std::string> external_files;   // other files that were read
  Bytes file;                                // the model file as it was read
  std::string signature;                     // its key, in a file that has several
  std::string format;                        // "onnx" or "tflite"
  std::vector<std::string> local_functions;  // the file's own, which are expanded where they are called
};

// What options can name in a set of models.
struct Nameable {
  std::vector<std::string> dims;
  std::vector<std::string> inputs;
  std::vector<std::string> defaults;  // inputs with an initialiser
  std::vector<std::string> outputs;
  std::vector<std::string> values;  // what --bound can name
  std::vector<std::string> operators;
  std::vector<std::string> entries;  // the keys of a file's signatures, if it has several
};

// Of all the file's signatures, or only of `entry`.
Nameable nameable_in(const std::string& path, const std::optional<std::string>& entry);

// OUTPUT=INPUT may be read in several ways where the names hold '='. This takes the one that fits `names`.
void split_states(const Nameable& names, Options& options);

// Imports each ONNX or TFLite file, which gives one model for each of its signatures.
// An option applies to every model that has its name, and one that fits none is an
// Error with suggestions. One Error lists every node that cannot be compiled.
std::vector<Model> import_models(const std::vector<std::string>& paths, const Options& given);

}  // namespace mlpk::import
