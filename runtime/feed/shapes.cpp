#include "runtime/feed/shapes.h"

#include <algorithm>
#include <utility>

namespace mlpk::feed {
namespace {

using manifest::Port;

// With 1 for each free size.
Extents smallest_shape(const Port& port, int64_t rows) {
  Extents shape;
  for (size_t axis = 0; axis < port.shape.size(); ++axis)
    shape.push_back(axis == 0 ? rows : fixed_size(port, axis).value_or(1));
  return shape;
}

std::optional<Extents> if_fitting(const Extents& shape, const Port& port) {
  return fits(shape, port) ? std::optional(shape) : std::nullopt;
}

}  // namespace

std::optional<int64_t> fixed_size(const Port& port, size_t axis) {
  const auto* size = std::get_if<int64_t>(&port.shape[axis]);
  return size != nullptr ? std::optional(*size) : std::nullopt;
}

std::optional<int64_t> row_size(const Port& port) {
  for (size_t axis = 1; axis < port.shape.size(); ++axis) {
    if (!fixed_size(port, axis)) return std::nullopt;
  }
  return element_count(smallest_shape(port, 1));
}

std::vector<size_t> long_axes(const Port& port) {
  std::vector<size_t> axes;
  for (size_t axis = 1; axis < port.shape.size(); ++axis) {
    if (fixed_size(port, axis) != 1) axes.push_back(axis);
  }
  return axes;
}

bool has_rows(const Port& port) {
  if (port.shape.empty() || fixed_size(port, 0) == 0) return false;
  return port.shape.size() > 1 || fixed_size(port, 0).value_or(1) == 1;
}

bool fits(const Extents& shape, const Port& port) {
  if (shape.size() != port.shape.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool counts_rows =
        shape[axis] > 0 && (axis == 0 ? has_rows(port) : std::cmp_equal(axis, port.row_axis.value_or(0)));
    if (!counts_rows && fixed_size(port, axis).value_or(shape[axis]) != shape[axis]) return false;
  }
  return true;
}

SizeRange range_of(const manifest::Function& function, const Port& port, size_t axis) {
  if (const auto size = fixed_size(port, axis)) return {*size, *size};
  const auto dim = std::ranges::find(function.free_dims, std::get<std::string>(port.shape[axis]),
                                     &manifest::Dimension::name);
  return dim == function.free_dims.end() ? SizeRange{0, port.max_shape[axis]} : SizeRange{dim->min, dim->max};
}

std::optional<Extents> shape_of_list(int64_t count, const Port& port, bool any_rows) {
  if (port.shape.empty()) return count == 1 ? std::optional(Extents{}) : std::nullopt;
  const int64_t batch = fixed_size(port, 0).value_or(1);
  if (const auto size = row_size(port)) {
    if (*size == 0 || count % *size != 0) return std::nullopt;
    const int64_t rows = count / *size;
    const bool is_vector = port.shape.size() == 1;
    return any_rows || is_vector || rows == 1 || rows == batch ? if_fitting(smallest_shape(port, rows), port)
                                                               : std::nullopt;
  }
  std::vector<size_t> free = long_axes(port);
  std::erase_if(free, [&](size_t axis) { return fixed_size(port, axis).has_value(); });
  Extents shape = smallest_shape(port, batch);
  const int64_t known = element_count(shape);
  if (free.size() != 1 || known == 0 || count % known != 0 || (known > 1 && !any_rows)) return std::nullopt;
  shape[free[0]] = count / known;
  return shape;
}

std::optional<Extents> shape_of_table(int64_t rows, int64_t columns, const Port& port) {
  if (port.shape.size() == 1 && !has_rows(port) && rows > 1 && columns == fixed_size(port, 0))
    return Extents{rows, columns};
  if (port.shape.size() >= 2 && row_size(port) == columns)
    return if_fitting(smallest_shape(port, rows), port);

  const std::vector<size_t> axes = long_axes(port);
  Extents shape = smallest_shape(port, 1);
  if (axes.size() == 1 && !row_size(port)) {
    // A column is one sequence, or rows of one element; only a batch of 1 rules out the second.
    if (columns == 1 && rows > 1)
      return fixed_size(port, 0) == 1 ? shape_of_list(rows, port, false) : std::nullopt;
    shape[0] = rows;
    shape[axes[0]] = columns;
    return if_fitting(shape, port);
  }
  if (axes.size() == 2) {
    shape[axes[0]] = rows;
    shape[axes[1]] = columns;
    if (fits(shape, port)) return shape;
  }
  return rows == 1 || columns == 1 ? shape_of_list(rows * columns, port, false) : std::nullopt;
}

}  // namespace mlpk::feed
