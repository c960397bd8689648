#include "packager/stream/pattern.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/tensor/convert.h"
#include "packager/passes/copier.h"

namespace mlpk::stream {
namespace {

constexpr int64_t kLargestGroup = 1024;

// With the axis first.
std::optional<Tensor> indices_for(const ir::Graph& graph, ir::Value indices, int axis, const ir::Symbol& time,
                                  int64_t length, eval::Resources& resources) {
  std::set<const ir::Node*> needed;
  for (ir::Values pending = {indices}; !pending.empty();) {
    const ir::Node* node = pending.back().node;
    pending.pop_back();
    if (node->is<ir::Parameter>()) return std::nullopt;
    if (!needed.insert(node).second) continue;
    for (const ir::Value operand : dependencies(*node)) pending.push_back(operand);
  }
  ir::Graph own;
  ir::Builder b(own);
  passes::Copier copier(graph, b);
  copier.resize = [&](const ir::Dim& size) {
    return size.substitute([&](const ir::Symbol& symbol) { return symbol == time ? length : symbol.max; });
  };
  for (const ir::Node* node : graph.body.nodes) {
    if (needed.contains(node)) copier.copy(*node);
  }
  b.output("indices", b.move_axis(b.cast(copier.at(indices), DType::I64), axis, 0));
  return eval::run(own, {}, {}, &resources)[0];
}

}  // namespace

eval::Resources pattern_resources() {
  constexpr std::string_view kWork = "working out its indices";
  return {{{int64_t{1} << 35, 0, "steps"}, 0, kWork}, {{int64_t{1} << 31, 0, "bytes"}, 0, kWork}};
}

int time_axis(const ir::Shape& shape, const ir::Symbol& time) {
  const auto follows = [&](const ir::Dim& size) { return size.uses(time); };
  if (std::ranges::count_if(shape, follows) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(shape, follows) - shape.begin());
}

std::optional<Pattern> find_pattern(const ir::Graph& graph, ir::Value indices, const ir::Symbol& time,
                                    eval::Resources& resources) {
  const int axis = time_axis(indices.shape(), time);
  const auto is_free = [](const ir::Dim& size) { return !size.is_constant(); };
  if (axis < 0 || std::ranges::count_if(indices.shape(), is_free) != 1) return std::nullopt;
  const std::optional<Tensor> shorter = indices_for(graph, indices, axis, time, time.min, resources);
  const std::optional<Tensor> longer =
      indices_for(graph, indices, axis, time, time.min + time.min / 2 + 1, resources);
  if (!shorter || !longer || shorter->size() == 0 || longer->size() < shorter->size()) return std::nullopt;

  // The second half may have the signal's end in it.
  const std::span<const int64_t> half(shorter->data<int64_t>(), shorter->size() / 2);
  const int64_t row = shorter->size() / shorter->shape()[0];
  if (!std::equal(half.begin(), half.end(), longer->data<int64_t>())) return std::nullopt;
  for (int64_t rows = 1; rows <= kLargestGroup && 2 * rows * row <= std::ssize(half); ++rows) {
    const int64_t advance = half[rows * row] - half[0];
    const auto advances = [&](int64_t later, int64_t earlier) {
      return earlier >= 0 && later - earlier == advance;
    };
    if (advance <= 0 || !std::equal(half.begin() + rows * row, half.end(), half.begin(), advances)) continue;
    Extents first(rows);
    std::iota(first.begin(), first.end(), 0);
    return Pattern{axis, take(*shorter, 0, first), advance};
  }
  return std::nullopt;
}

}  // namespace mlpk::stream
