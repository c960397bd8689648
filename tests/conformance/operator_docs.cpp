// Prints docs/operators.md from the importer's tables.
#include <algorithm>
#include <cstdio>

#include "formats/base/error.h"
#include "packager/import/onnx/operators.h"

namespace mlpk::import {
namespace {

constexpr std::string_view kIntroduction = R"(# ONNX operators

<!-- Generated from the importer's tables: build/bin/mlpk_operator_docs > docs/operators.md -->

Each operator has the meaning of the model's own opset. An attribute that is not supported refuses the node;
none is ignored. Model-local functions are inlined.

**Known at build time** lists the inputs that decide a shape. They can come from constants, from other
tensors' shapes, or from an input that `--const` binds: see [shapes](shapes.md). [ONNX import](onnx.md) has
the element types and the conformance results.
)";

void append(std::string& list, std::string_view item) {
  list += fmt::format("{}{}", list.empty() ? "" : ", ", item);
}

void print_row(const Operator& row) {
  const int last = row.last_opset == 0 ? newest_opset(row.domain) : row.last_opset;
  const std::string opsets =
      last == row.first_opset ? std::to_string(last) : fmt::format("{} to {}", row.first_opset, last);
  std::string known;
  for (const KnownInput& input : row.known) append(known, fmt::format("`{}`", input.name));
  fmt::print("| {} | {} | {} | {} | {} |\n", row.name, row.domain, opsets, known, row.limits);
}

void print_page() {
  fmt::print("{}", kIntroduction);
  for (const Family& family : families()) {
    fmt::print(
        "\n## {}\n\n| operator | domain | opsets | known at build time | limits |\n|---|---|---|---|---|\n",
        family.title);
    std::ranges::for_each(family.operators, print_row);
  }
  fmt::print("\n## Refused\n\n| operators | reason | way out |\n|---|---|---|\n");
  for (const auto& [name, reason, way_out] : kRefusedOperators)
    fmt::print("| {} | {} | {} |\n", name, reason, way_out);
}

}  // namespace
}  // namespace mlpk::import

int main() {
  try {
    mlpk::import::print_page();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
