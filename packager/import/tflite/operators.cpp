#include "packager/import/tflite/operators.h"

namespace mlpk::import::lite {

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {"Convolutions and products", linear_operators()},
      {"Pooling and resizing", spatial_operators()},
      {"Activations and functions", activation_operators()},
      {"Normalisation", normalization_operators()},
      {"Arithmetic and logic", arithmetic_operators()},
      {"Reductions", reduction_operators()},
      {"Conversion", conversion_operators()},
      {"Shapes", reshaping_operators()},
      {"Slicing, joining and padding", slicing_operators()},
      {"Indexing", indexing_operators()},
      {"Recurrent layers", recurrent_operators()},
      {"Control flow and variables", control_operators()},
      {"Spectra", signal_operators()},
      {"Frames of a signal", framing_operators()},
      {"Filter banks", filter_bank_operators()},
      {"Detection", detection_operators()},
  };
  return all;
}

const Operator* find_operator(const tflite::Operator& node) {
  for (const Family& family : families()) {
    for (const Operator& row : family.operators) {
      if (row.name == node.name && row.is_custom() == node.is_custom) return &row;
    }
  }
  return nullptr;
}

}  // namespace mlpk::import::lite
