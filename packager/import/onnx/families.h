// The table of each family. operators.cpp gives their titles and order.
#pragma once

#include "packager/import/onnx/operators.h"

namespace mlpk::import {

std::vector<Operator> arithmetic_operators();
std::vector<Operator> activation_operators();
std::vector<Operator> cast_operators();
std::vector<Operator> generator_operators();
std::vector<Operator> random_operators();
std::vector<Operator> reshaping_operators();
std::vector<Operator> slicing_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> linear_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> branch_operators();
std::vector<Operator> loop_operators();
std::vector<Operator> scan_operators();
std::vector<Operator> sequence_operators();
std::vector<Operator> resizing_operators();
std::vector<Operator> sampling_operators();
std::vector<Operator> algebra_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> packing_operators();
std::vector<Operator> string_operators();
std::vector<Operator> selection_operators();
std::vector<Operator> ngram_operators();
std::vector<Operator> training_operators();
std::vector<Operator> tree_operators();
std::vector<Operator> linear_model_operators();
std::vector<Operator> feature_operators();
std::vector<Operator> microsoft_attention_operators();
std::vector<Operator> microsoft_fused_operators();
std::vector<Operator> microsoft_quantized_operators();
std::vector<Operator> microsoft_block_operators();

}  // namespace mlpk::import
