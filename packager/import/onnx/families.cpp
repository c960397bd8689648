#include "packager/import/onnx/families.h"

namespace mlpk::import {

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = {
      {"Arithmetic and logic", arithmetic_operators()},
      {"Activations", activation_operators()},
      {"Casts", cast_operators()},
      {"Constants and generators", generator_operators()},
      {"Shapes", reshaping_operators()},
      {"Slicing, joining and padding", slicing_operators()},
      {"Indexing", indexing_operators()},
      {"Reductions", reduction_operators()},
      {"Matrix products and convolutions", linear_operators()},
      {"Pooling", pooling_operators()},
      {"Normalisation", normalization_operators()},
      {"Control flow", control_flow_operators()},
      {"Sequences and optionals", sequence_operators()},
  };
  return kFamilies;
}

}  // namespace mlpk::import
