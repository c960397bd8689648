// Prints docs/tflite-operators.md from the importer's tables.
#include <array>
#include <cstdio>

#include "formats/base/error.h"
#include "packager/import/tflite/operators.h"

namespace mlpk::import::lite {
namespace {

constexpr std::string_view kIntroduction = R"(# TFLite operators

<!-- Generated from the importer's tables: build/bin/mlpk_tflite_operator_docs > docs/tflite-operators.md -->

**Quantised** says what an operator does with quantised tensors. It has *integer* arithmetic, it works on the
*stored* values, or it computes in *float* and quantises the result. [TFLite import](tflite.md) says which
results are exact. An option that is not known refuses the node.
)";

void print_page() {
  constexpr std::array kQuantized = {"integer", "stored", "float"};
  fmt::print("{}", kIntroduction);
  for (const Family& family : families()) {
    fmt::print("\n## {}\n\n| operator | quantised | known at build time | limits |\n|---|---|---|---|\n",
               family.title);
    for (const Operator& row : family.operators) {
      fmt::print("| {}{} | {} | {} | {} |\n", row.name, row.is_custom() ? " (custom)" : "",
                 kQuantized.at(static_cast<size_t>(row.quantized)), row.known_inputs, row.limits);
    }
  }
  fmt::print("\n## Refused\n\nAll other custom and StableHLO operators, and these:\n\n");
  for (const std::string& name : tflite::builtin_names()) {
    const bool is_marker = name == "CUSTOM" || name == "DELEGATE" || name.starts_with("PLACEHOLDER");
    if (is_marker || name.starts_with("STABLEHLO") || find_operator({.name = name}) != nullptr) continue;
    fmt::print("- {}\n", name);
  }
}

}  // namespace
}  // namespace mlpk::import::lite

int main() {
  try {
    mlpk::import::lite::print_page();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
