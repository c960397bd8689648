#include "formats/tflite/weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/base/error.h"
#include "formats/tensor/packed_integers.h"
#include "formats/tflite/model.h"

namespace mlpk::tflite {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
  std::optional<DType> packed;  // the type of a constant's data, where elements share bytes
};

// By number.
constexpr auto kElementTypes = std::to_array<ElementType>({
    {"float32", DType::F32},
    {"float16", DType::F16},
    {"int32", DType::I32},
    {"uint8", DType::U8},
    {"int64", DType::I64},
    {"string"},
    {"bool", DType::Bool},
    {"int16", DType::I16},
    {"complex64"},
    {"int8", DType::I8},
    {"float64", DType::F64},
    {"complex128"},
    {"uint64", DType::U64},
    {"resource"},
    {"variant"},
    {"uint32", DType::U32},
    {"uint16", DType::U16},
    {"int4", DType::I8, DType::I4},
    {"bfloat16", DType::BF16},
    {"int2", DType::I8, DType::I2},
    {"uint4", DType::U8, DType::U4},
});

Tensor dense_weights(const Bytes& bytes, const ElementType& type, DType dtype, const Extents& shape) {
  const int64_t bits = type.packed ? info(*type.packed).bits : byte_size(dtype) * 8;
  if (element_count(shape) > static_cast<int64_t>(bytes.size()) * 8 / bits) {
    fail("it is {}, but has only {} bytes", describe(dtype, shape), bytes.size());
  }
  if (!type.packed && dtype != DType::Bool) return {dtype, shape, bytes.shared()};
  return unpack_bits(bytes.data(), static_cast<int>(bits), type.packed.value_or(dtype), shape);
}

// A sparse tensor is a tree with one level for each axis, and one more for each axis that is cut into
// blocks. A dense level has every child. A compressed one lists those of node n in
// indices[segments[n] .. segments[n + 1]).
struct Level {
  bool compressed = false;
  int64_t size = 0;
  int64_t stride = 0;  // in the dense tensor
  Extents segments;
  Extents indices;
};

// A union of a vector of int32, of uint16 and of uint8.
Extents index_vector(const Table& level, int type_field) {
  const int type = level.scalar<uint8_t>(type_field);
  const Table holder = level.table(type_field + 1);
  const auto widened = [](const auto& values) { return Extents(values.begin(), values.end()); };
  if (type == 2) return widened(holder.vector<uint16_t>(0));
  return type == 3 ? widened(holder.vector<uint8_t>(0)) : holder.integers(0);
}

std::vector<Level> read_levels(const Table& sparsity, const Extents& shape) {
  enum : uint8_t { Order, BlockedAxes, Levels };
  enum : uint8_t { Format, DenseSize, Segments, Indices = 4 };
  const Extents order = sparsity.integers(Order);
  const Extents blocked = sparsity.integers(BlockedAxes);
  const std::vector<Table> tables = sparsity.tables(Levels);
  const size_t count = shape.size() + blocked.size();
  if (blocked.size() > shape.size() || order.size() != count || tables.size() != count) {
    fail("its sparse levels do not fit its axes");
  }
  std::vector<const Table*> table_of(count);
  for (size_t i = 0; i < count; ++i) {
    if (order[i] < 0 || order[i] >= std::ssize(order) || table_of[order[i]] != nullptr) {
      fail("the order of its sparse levels is no permutation");
    }
    table_of[order[i]] = &tables[i];
  }
  std::vector<Level> by_axis(count);
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    by_axis[axis] = {.size = shape[axis], .stride = stride};
  }
  for (size_t i = 0; i < blocked.size(); ++i) {
    const int64_t block = table_of[shape.size() + i]->integer(DenseSize);
    if (blocked[i] < 0 || blocked[i] >= std::ssize(shape) || block < 1 ||
        by_axis[blocked[i]].size % block != 0) {
      fail("its sparse blocks do not fit its axes");
    }
    Level& outer = by_axis[blocked[i]];
    by_axis[shape.size() + i] = {.size = block, .stride = outer.stride};
    outer = {.size = outer.size / block, .stride = outer.stride * block};
  }
  std::vector<Level> levels;
  for (size_t i = 0; i < count; ++i) {
    const Level& axis = by_axis[order[i]];
    levels.push_back({tables[i].flag(Format), axis.size, axis.stride, index_vector(tables[i], Segments),
                      index_vector(tables[i], Indices)});
  }
  return levels;
}

// From where each node of the level above lies in the dense tensor, the same for this level.
Extents descend(const Level& level, const Extents& parents, int64_t most) {
  if (level.compressed && level.segments.size() <= parents.size()) fail("it has too few sparse segments");
  Extents children;
  for (size_t node = 0; node < parents.size(); ++node) {
    const int64_t first = level.compressed ? level.segments[node] : 0;
    const int64_t end = level.compressed ? level.segments[node + 1] : level.size;
    if (first < 0 || (level.compressed && end > std::ssize(level.indices)))
      fail("a sparse segment is out of range");
    for (int64_t i = first; i < end; ++i) {
      const int64_t index = level.compressed ? level.indices[i] : i;
      if (index < 0 || index >= level.size || std::ssize(children) >= most)
        fail("a sparse index is out of range");
      children.push_back(parents[node] + index * level.stride);
    }
  }
  return children;
}

}  // namespace

std::optional<DType> element_dtype(int type) {
  return type >= 0 && type < std::ssize(kElementTypes) ? kElementTypes[type].dtype : std::nullopt;
}

int packed_bits(int type) {
  const std::optional<DType> packed = element_dtype(type) ? kElementTypes[type].packed : std::nullopt;
  return packed ? info(*packed).bits : 0;
}

std::string element_type_name(int type) {
  if (type < 0 || type >= std::ssize(kElementTypes)) return fmt::format("type {}", type);
  return std::string(kElementTypes[type].name);
}

Tensor read_weights(const Bytes& bytes, int type, const Extents& shape, const Table& sparsity,
                    Allowance& expansion) {
  const std::optional<DType> dtype = element_dtype(type);
  if (!dtype) bug("{} has no weights", element_type_name(type));
  if (!sparsity) {
    Tensor dense = dense_weights(bytes, kElementTypes[type], *dtype, shape);
    expansion.spend(static_cast<double>(dense.byte_count()));
    return dense;
  }

  const int64_t count = element_count(shape);
  if (count == 0) fail("it is sparse, but has no elements");
  expansion.spend(static_cast<double>(count * byte_size(*dtype)));
  const std::vector<Level> levels = read_levels(sparsity, shape);
  // Each node of a level has a segment in the next compressed one, or else an element of at least 2 bits.
  size_t most = bytes.size() * 4;
  for (const Level& level : levels) most = std::max(most, level.segments.size());
  Extents places = {0};
  for (const Level& level : levels)
    places = descend(level, places, std::min(count, static_cast<int64_t>(most)));
  const Tensor stored = dense_weights(bytes, kElementTypes[type], *dtype, {std::ssize(places)});
  Tensor dense = Tensor::zeros(stored.dtype(), shape);
  const int64_t size = byte_size(*dtype);
  for (int64_t i = 0; i < stored.size(); ++i) {
    std::memcpy(dense.mutable_data<std::byte>() + places[i] * size, stored.data<std::byte>() + i * size,
                size);
  }
  return dense;
}

}  // namespace mlpk::tflite
