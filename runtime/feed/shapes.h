// What shapes an input takes, and how numbers that have no shape of their own get one.
#pragma once

#include <optional>

#include "formats/package/manifest_text.h"
#include "formats/tensor/tensor.h"

namespace mlpk::feed {

std::optional<int64_t> fixed_size(const manifest::Port& port, size_t axis);

// The elements of one position along the first axis, if their number is fixed.
std::optional<int64_t> row_size(const manifest::Port& port);

// The axes after the first whose size is not fixed at 1.
std::vector<size_t> long_axes(const manifest::Port& port);

// Whether the first axis may count rows. A vector of a fixed size above 1 is a single row.
bool has_rows(const manifest::Port& port);

// Whether the rank and the fixed sizes are the port's, but for the number of rows.
bool fits(const Extents& shape, const manifest::Port& port);

struct SizeRange {
  int64_t min = 0;
  int64_t max = 0;
};
SizeRange range_of(const manifest::Function& function, const manifest::Port& port, size_t axis);

// For a flat list: one call's elements, or one row's; with `any_rows`, any whole number of rows.
std::optional<Extents> shape_of_list(int64_t count, const manifest::Port& port, bool any_rows);

// For a table: each of its rows is one of the input's, or it is one matrix. A vector input gets a further
// first axis, which counts calls.
std::optional<Extents> shape_of_table(int64_t rows, int64_t columns, const manifest::Port& port);

}  // namespace mlpk::feed
