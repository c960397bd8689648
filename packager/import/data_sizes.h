// Sizes that a model computes from its data.
//
// A shape is a small tensor that is put together from parts, so each entry is followed back by itself,
// through the nodes that only move it. What it comes from becomes a symbol, once: two shapes with the same
// source then have the same formula, and one unknown entry leaves the others known.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "packager/eval/known.h"
#include "packager/ir/builder.h"

namespace mlpk::import {

// Whether a size depends on a symbol that was bound after there were `count`: within a region, say, or after
// the free ones.
inline bool uses_later_symbol(const ir::Dim& size, size_t count) {
  return !size.is_constant() && std::cmp_greater_equal(size.symbols().back().id, count);
}

// Whether the numbers may be negative, as a padding may. A call in which any other is fails.
enum class Sign : uint8_t { NotNegative, Any };

class DataSizes {
 public:
  DataSizes(ir::Builder& b, eval::Known& known, const std::map<std::string, int64_t>& bounds)
      : b_(b), known_(known), bounds_(bounds) {}

  // The elements of an integer tensor, which the model calls `name`. Nothing if one has no bound.
  std::optional<std::vector<ir::Dim>> sizes(ir::Value value, const std::string& name,
                                            Sign sign = Sign::NotNegative);

  // One element, if it is a formula already.
  std::optional<ir::Dim> formula(ir::Value value, int64_t index = 0);

  // What --bound gives for a value that has no bound of its own.
  std::optional<int64_t> bound_for(const std::string& name) const;

  // A tensor whose sizes are held to the --bound that names it, where they depend on the data.
  ir::Value tightened(ir::Value value, const std::string& name);

  // Lines for a message.
  static std::string ask_for_bound(const std::string& name);

 private:
  struct Element {
    ir::Value tensor;
    int64_t index = 0;
    auto operator<=>(const Element&) const = default;
  };
  struct Bound {
    ir::Dim size;
    int region = 0;
  };

  Element source_of(Element element);
  std::optional<eval::Number> number(Element element, int& patience);
  std::optional<ir::Dim> bind(Element element, const std::string& name, Sign sign);

  ir::Builder& b_;
  eval::Known& known_;
  const std::map<std::string, int64_t>& bounds_;
  std::map<Element, Bound> bound_;
};

}  // namespace mlpk::import
