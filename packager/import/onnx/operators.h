// The tables of ONNX operators. A family is one file with import functions and a table of rows:
//
//   std::vector<Operator> reshaping_operators() {
//     return {
//         Operator("Reshape", reshape).known_inputs({{1, "shape"}}),
//         Operator("Gelu", gelu).since(20),
//         Operator("Gelu", gelu).in(kMicrosoftDomain),
//     };
//   }
//
// docs/operators.md is generated from these tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mlpk::import {

class Context;

constexpr std::string_view kDefaultDomain{};
constexpr std::string_view kMlDomain = "ai.onnx.ml";
constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
constexpr std::string_view kTrainingDomain = "ai.onnx.preview.training";
constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// The newest version of a domain whose meaning is known here, or 0 for an unknown domain.
int newest_opset(std::string_view domain);

// What an operator sees of f16 and bf16 inputs.
enum class Halves : uint8_t {
  Widened,  // f32; if the first float input is one, its f32 results are narrowed to that type
  Moved,    // it only moves elements, strings too: Widened if the first input was computed in f32, else Kept
  Kept,     // the types that the model has: the operator is type-sensitive
};

struct KnownInput {
  int index = 0;
  std::string_view name;  // the specification's
};

struct Operator {
  using Import = void (*)(Context&);
  Operator(std::string_view op_type, Import function) : name(op_type), import(function) {}

  Operator in(std::string_view other_domain) &&;
  Operator since(int opset) &&;
  Operator until(int opset) &&;  // inclusive
  // Inputs whose values must be known at build time, because they decide a shape.
  Operator known_inputs(std::vector<KnownInput> inputs) &&;
  Operator moves() &&;
  Operator type_sensitive() &&;
  Operator limit(std::string_view text) &&;  // for the docs: what is refused

  std::string_view name;
  Import import;
  std::string_view domain = kDefaultDomain;
  int first_opset = 1;
  int last_opset = 0;  // 0 is the domain's newest
  std::vector<KnownInput> known;
  Halves halves = Halves::Widened;
  std::string_view limits;
};

struct Family {
  std::string_view title;
  std::vector<Operator> operators;
};

// The list is in families.cpp.
const std::vector<Family>& families();

// All rows with this name, whatever their versions.
std::vector<const Operator*> find_operators(std::string_view domain, std::string_view name);

// Operators of the default domain that a package cannot hold.
struct RefusedOperators {
  std::vector<std::string_view> names;
  std::string_view reason;
  std::string_view way_out;
};

const std::vector<RefusedOperators>& refused_operators();

}  // namespace mlpk::import
