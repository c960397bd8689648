#include "packager/import/onnx/operators.h"

namespace mlpk::import {

int newest_opset(std::string_view domain) {
  if (domain == kDefaultDomain) return 29;
  if (domain == kMlDomain) return 5;
  return domain == kPreviewDomain || domain == kTrainingDomain || domain == kMicrosoftDomain ? 1 : 0;
}

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = {
      {"Arithmetic and logic", arithmetic_operators()},
      {"Activations", activation_operators()},
      {"Casts", cast_operators()},
      {"Constants and generators", generator_operators()},
      {"Random numbers", random_operators()},
      {"Shapes", reshaping_operators()},
      {"Slicing, joining and padding", slicing_operators()},
      {"Indexing", indexing_operators()},
      {"Reductions", reduction_operators()},
      {"Matrix products and convolutions", linear_operators()},
      {"Pooling", pooling_operators()},
      {"Normalisation", normalization_operators()},
      {"Branches", branch_operators()},
      {"Loops", loop_operators()},
      {"Scans", scan_operators()},
      {"Sequences and optionals", sequence_operators()},
      {"Resizing", resizing_operators()},
      {"Sampling and regions", sampling_operators()},
      {"Einsum, determinants and distances", algebra_operators()},
      {"Signals", signal_operators()},
      {"Recurrent layers", recurrent_operators()},
      {"Attention", attention_operators()},
      {"Quantisation", quantization_operators()},
      {"Packed bits", packing_operators()},
      {"Strings", string_operators()},
      {"Selection by data", selection_operators()},
      {"N-grams", ngram_operators()},
      {"Losses and optimisers", training_operators()},
      {"Tree ensembles", tree_operators()},
      {"Linear models and support vector machines", linear_model_operators()},
      {"Features and labels", feature_operators()},
      {"ONNX Runtime's attention", microsoft_attention_operators()},
      {"ONNX Runtime's fused layers", microsoft_fused_operators()},
      {"ONNX Runtime's quantised layers", microsoft_quantized_operators()},
      {"ONNX Runtime's weights in blocks", microsoft_block_operators()},
  };
  return kFamilies;
}

std::vector<const Operator*> find_operators(std::string_view domain, std::string_view name) {
  std::vector<const Operator*> rows;
  for (const Family& family : families()) {
    for (const Operator& row : family.operators) {
      if (row.name == name && row.domain == domain) rows.push_back(&row);
    }
  }
  return rows;
}

}  // namespace mlpk::import
