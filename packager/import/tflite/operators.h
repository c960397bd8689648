// The tables of TFLite operators. A family is one file with import functions and a table of rows:
//
//   Operator("CONV_2D", conv).options("Conv2D").integers(),
//
// docs/tflite-operators.md is generated from these tables.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/base/lists.h"
#include "formats/tflite/model.h"

namespace mlpk::import::lite {

class Context;

// What an operator does with quantised tensors.
enum class Quantized : uint8_t {
  Integers,       // it has integer arithmetic of its own
  Stored,         // it moves or compares the stored values
  ThroughFloats,  // it sees its inputs dequantised, and its results are quantised
};

struct Operator {
  using Import = void (*)(Context&);
  Operator(std::string_view op_name, Import function) : name(op_name), import(function) {}

  Operator options(std::string_view type) const { return with(&Operator::options_type, type); }
  Operator integers() const { return with(&Operator::quantized, Quantized::Integers); }
  Operator moves() const { return with(&Operator::quantized, Quantized::Stored); }
  Operator complex() const { return with(&Operator::takes_complex, true); }
  Operator known(std::string_view text) const { return with(&Operator::known_inputs, text); }
  Operator limit(std::string_view text) const { return with(&Operator::limits, text); }

  bool is_custom() const { return !contains(tflite::builtin_names(), name); }

  std::string_view name;
  Import import;
  std::string_view options_type;  // as in formats/tflite/options.cpp
  bool takes_complex = false;     // takes or gives complex64, as f32 with a last axis of 2
  Quantized quantized = Quantized::ThroughFloats;
  std::string_view known_inputs;  // for the docs: the inputs that are needed at build time
  std::string_view limits;        // for the docs: what is refused

 private:
  template <class T>
  Operator with(T Operator::* column, const T& value) const {
    Operator row = *this;
    row.*column = value;
    return row;
  }
};

struct Family {
  std::string_view title;
  std::vector<Operator> operators;
};

const std::vector<Family>& families();

// The node's row, or null.
const Operator* find_operator(const tflite::Operator& node);

std::vector<Operator> activation_operators();
std::vector<Operator> arithmetic_operators();
std::vector<Operator> control_operators();
std::vector<Operator> conversion_operators();
std::vector<Operator> detection_operators();
std::vector<Operator> filter_bank_operators();
std::vector<Operator> framing_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> linear_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> reshaping_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> slicing_operators();
std::vector<Operator> spatial_operators();

}  // namespace mlpk::import::lite
