#include "packager/import/data_sizes.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "packager/import/values.h"

namespace mlpk::import {
namespace {

using eval::Number;
using ir::Dim;
using ir::Value;

constexpr int64_t kMostEntries = 64;
constexpr int kMostNodes = 256;  // that are followed back from one entry

bool is_widening_cast(Value value) {
  return value.is<ir::Cast>() && is_integer(value.dtype()) && is_integer(value.input(0).dtype()) &&
         min_value(value.dtype()) <= min_value(value.input(0).dtype()) &&
         max_value(value.dtype()) >= max_value(value.input(0).dtype());
}

}  // namespace

DataSizes::Element DataSizes::source_of(Element element) {
  for (int count = 0; count < kMostNodes; ++count) {
    const ir::Node& node = *element.tensor.node;
    if (node.is<ir::Reshape>() || is_widening_cast(element.tensor)) {
      element.tensor = node.inputs[0];
      continue;
    }
    const auto origin = known_.origin(element.tensor, element.index);
    if (!origin) break;
    element = {origin->first, origin->second};
  }
  return element;
}

std::optional<Number> DataSizes::number(Element element, int& patience) {
  if (--patience < 0) return std::nullopt;
  if (const auto whole = known_.numbers(element.tensor)) return whole->at(element.index);
  element = source_of(element);
  const auto [value, index] = element;
  if (const auto whole = known_.numbers(value)) return whole->at(index);
  if (const auto found = bound_.find(element); found != bound_.end() && b_.is_open(found->second.region))
    return Number{found->second.size};
  const auto* op = value.as<ir::Elementwise>();
  if (!eval::is_small(value.type()) || (op == nullptr && !value.is<ir::Cast>())) return std::nullopt;

  const auto operand = [&](int position) {
    const Value input = value.input(position);
    return number({input, eval::broadcast_source(input.type(), value.type(), index)}, patience);
  };
  std::vector<Number> operands;
  for (int position = 0; position < std::ssize(value.node->inputs); ++position) {
    const std::optional<Number> next = operand(position);
    if (!next) return std::nullopt;
    if (op == nullptr) return eval::cast(*next, value.dtype());
    if (op->fn == ir::Fn::Select && position == 0 && next->numerator.is_constant())
      return operand(next->numerator == 0 ? 2 : 1);
    operands.push_back(*next);
  }
  return eval::apply(op->fn, value.node->inputs.back().dtype(), operands);
}

std::optional<Dim> DataSizes::formula(Value value, int64_t index) {
  int patience = kMostNodes;
  try {
    const std::optional<Number> found =
        eval::is_small(value.type()) ? number({value, index}, patience) : std::nullopt;
    return found && found->is_whole() ? std::optional(found->numerator) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // an overflow, which is left to happen at the call
  }
}

std::optional<int64_t> DataSizes::bound_for(const std::string& name) const {
  for (const std::string& key : {name, std::string(kEveryValue)}) {
    if (bounds_.contains(key)) return bounds_.at(key);
  }
  return std::nullopt;
}

std::optional<Dim> DataSizes::bind(Element element, const std::string& name, Sign sign) {
  const Element source = source_of(element);
  auto [min, max] = known_.range(source.tensor).value_or(eval::Known::Range{INT64_MIN, INT64_MAX});
  const bool lacks_bound = max > kMaxBound || (min < -kMaxBound && sign == Sign::Any);
  std::optional<int64_t> given;
  if (lacks_bound || bounds_.contains(name)) given = bound_for(name);
  if (lacks_bound && !given) return std::nullopt;
  max = std::min(max, given.value_or(max));
  if (min < -kMaxBound) min = sign == Sign::Any ? -given.value_or(0) : 0;
  const Value scalar = b_.slice(b_.flatten(source.tensor), 0, source.index, 1);
  const Dim size = b_.bind(scalar, "size", min, max, given ? name : "");
  bound_[source] = {size, b_.region_number()};
  return size;
}

std::optional<std::vector<Dim>> DataSizes::sizes(Value value, const std::string& name, Sign sign) {
  const std::optional<int64_t> count = value.type().size().constant();
  if (count == 0) return std::vector<Dim>();
  if (auto all = known_.sizes(value); all || !count || *count > kMostEntries) return all;
  std::vector<Dim> all;
  for (int64_t index = 0; index < *count; ++index) {
    std::optional<Dim> size = formula(value, index);
    if (!size) size = bind({value, index}, name, sign);
    if (!size) return std::nullopt;
    all.push_back(*size);
  }
  return all;
}

Value DataSizes::tightened(Value value, const std::string& name) {
  const auto given = bounds_.find(name);
  if (given == bounds_.end()) return value;
  ir::Shape shape = value.shape();
  for (Dim& size : shape) {
    if (size.upper() > given->second && uses_later_symbol(size, b_.graph().signature.free_symbols))
      size = b_.bind(b_.size(size), "size", std::max<int64_t>(size.lower(), 0), given->second, name);
  }
  return b_.reshape(value, shape);
}

std::string DataSizes::ask_for_bound(const std::string& name) {
  return fmt::format(
      "\n  the size {} depends on the data\n  give its most with --bound {}=MAX, or that of every such size "
      "with "
      "--bound MAX",
      quote(name), printable(name));
}

}  // namespace mlpk::import
