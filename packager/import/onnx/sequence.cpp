// Sequences and optionals. They exist only during import: a sequence is a list of values, or the rows of one.
#include <algorithm>

#include "formats/base/unsupported.h"
#include "packager/import/onnx/subgraph.h"
#include "packager/import/onnx/unknown.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

int64_t known_length(Context& c, const Dim& length) {
  if (!length.is_constant()) {
    fail_unsupported("its sequence's length must be known at build time{}",
                     ways_to_know(c.translation(), length));
  }
  check_list_length(length.upper());
  return std::max<int64_t>(length.upper(), 0);
}

Values sequence_input(Context& c, int index) {
  const Datum& datum = c.datum(index);
  if (!datum.is_sequence()) fail("input {} must be a sequence of tensors, but is {}", index, describe(datum));
  if (datum.kind == Datum::Kind::Sequence) return datum.items;
  Builder& b = c.builder();
  Values items = ops::split(b, datum.value, 0, std::vector<Dim>(known_length(c, datum.value.dim(0)), 1));
  for (Value& item : items) item = b.squeeze(item, 0);
  return items;
}

// The first input's rows, if it is a stack.
Value stacked_input(Context& c) { return c.datum(0).kind == Datum::Kind::Stack ? c.datum(0).value : Value(); }

// Counted from the start, and at most `last`.
int64_t position_input(Context& c, int index, int64_t length, int64_t last) {
  const int64_t position = c.constant_int(index);
  if (position < -length || position > last)
    fail("a sequence of length {} has no position {}", length, position);
  return position < 0 ? position + length : position;
}

void construct(Context& c) { c.output(Datum::sequence(c.inputs())); }

void empty(Context& c) {
  c.ignore_attr("dtype");  // each item has its own
  c.output(Datum::sequence({}));
}

void length(Context& c) {
  const Value rows = stacked_input(c);
  c.output(c.builder().size(rows ? rows.dim(0) : std::ssize(sequence_input(c, 0))));
}

void at(Context& c) {
  Builder& b = c.builder();
  const Value position = c.input(1);
  if (const Value rows = stacked_input(c)) {
    c.output(b.take(rows, b.reshape(position, {}), 0));
    return;
  }
  const Values items = sequence_input(c, 0);
  const bool are_alike =
      std::ranges::all_of(items, [&](Value item) { return item.type() == items[0].type(); });
  if (!items.empty() && are_alike && !c.known().constant(position)) {
    c.output(b.take(ops::stack(b, items, 0), b.reshape(position, {}), 0));
  } else {
    c.output(items[position_input(c, 1, std::ssize(items), std::ssize(items) - 1)]);
  }
}

void insert(Context& c) {
  Values items = sequence_input(c, 0);
  const int64_t count = std::ssize(items);
  items.insert(items.begin() + (c.has_input(2) ? position_input(c, 2, count, count) : count), c.input(1));
  c.output(Datum::sequence(std::move(items)));
}

void erase(Context& c) {
  Values items = sequence_input(c, 0);
  const int64_t count = std::ssize(items);
  if (count == 0) fail("its sequence is empty");
  items.erase(items.begin() + (c.has_input(1) ? position_input(c, 1, count, count - 1) : count - 1));
  c.output(Datum::sequence(std::move(items)));
}

void concat_from_sequence(Context& c) {
  Builder& b = c.builder();
  const bool adds_axis = c.flag_attr("new_axis");
  if (const Value rows = stacked_input(c)) {
    const int axis = ir::normalize_axis(c.int_attr("axis"), rows.rank() - (adds_axis ? 0 : 1));
    const Value moved = b.move_axis(rows, 0, axis);
    Shape shape = moved.shape();
    if (!adds_axis) {
      shape.erase(shape.begin() + axis);
      shape[axis] = shape[axis] * rows.dim(0);
    }
    c.output(b.reshape(moved, shape));
    return;
  }
  const Values items = sequence_input(c, 0);
  if (items.empty()) fail("its sequence is empty");
  const int axis = ir::normalize_axis(c.int_attr("axis"), items[0].rank() + (adds_axis ? 1 : 0));
  c.output(adds_axis ? ops::stack(b, items, axis) : b.concat(items, axis));
}

std::vector<Dim> equal_chunks(Context& c, const Dim& total, const Dim& chunk) {
  c.builder().require_le(1, chunk, "one and the size of a part");
  std::vector<Dim> sizes(known_length(c, ceil_div(total, chunk)));
  for (int64_t part = 0; part < std::ssize(sizes); ++part) sizes[part] = min(chunk, total - chunk * part);
  return sizes;
}

void split_to_sequence(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int axis = c.axis_attr("axis", 0, x.rank());
  const bool keeps_axis = c.flag_attr("keepdims", true) || c.has_input(1);
  if (c.has_input(1) && c.input(1).rank() > 0) {
    c.output(Datum::sequence(ops::split(b, x, axis, c.sizes(1))));
    return;
  }
  const Dim chunk = c.has_input(1) ? c.size(1) : 1;
  if (chunk == 1) {
    const Value rows = b.move_axis(x, axis, 0);
    c.output(Datum::stack(keeps_axis ? b.unsqueeze(rows, axis + 1) : rows));
  } else {
    c.output(Datum::sequence(ops::split(b, x, axis, equal_chunks(c, x.dim(axis), chunk))));
  }
}

void map(Context& c) {
  const onnx::Graph& body = c.graph_attr("body");
  const size_t count = sequence_input(c, 0).size();
  std::vector<std::vector<Datum>> calls(count);
  for (int index = 0; index < c.input_count(); ++index) {
    const Datum& given = c.datum(index);
    c.translation().budget.spend_on_bytes(count * sizeof(Datum));
    const Values items = given.is_sequence() ? sequence_input(c, index) : Values(count, c.input(index));
    if (items.size() != count) fail("its sequences have the lengths {} and {}", count, items.size());
    for (size_t item = 0; item < count; ++item) calls[item].emplace_back(items[item]);
  }
  std::vector<Values> results(c.output_count());
  for (const std::vector<Datum>& arguments : calls) {
    const std::vector<Datum> outputs = call_expecting(c, body, arguments, results.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].kind != Datum::Kind::Tensor)
        fail("its body must give tensors of numbers, but gives {}", describe(outputs[i]));
      results[i].push_back(outputs[i].value);
    }
  }
  for (int i = 0; i < c.output_count(); ++i) c.output(i, Datum::sequence(results[i]));
}

bool holds_something(Context& c) { return c.has_input(0) && c.datum(0).kind != Datum::Kind::Nothing; }

void optional(Context& c) {
  c.ignore_attr("type");  // of what an empty one would hold
  c.output(c.has_input(0) ? c.datum(0) : Datum::nothing());
}

void has_element(Context& c) { c.output(c.builder().scalar(DType::Bool, holds_something(c) ? 1 : 0)); }

void get_element(Context& c) {
  if (!holds_something(c)) fail("its optional is empty");
  c.output(c.datum(0));
}

}  // namespace

std::vector<Operator> sequence_operators() {
  return {
      Operator("ConcatFromSequence", concat_from_sequence).since(11).type_sensitive(),
      Operator("Optional", optional).since(15).type_sensitive(),
      Operator("OptionalGetElement", get_element).since(15).type_sensitive(),
      Operator("OptionalHasElement", has_element).since(15).type_sensitive(),
      Operator("SequenceAt", at)
          .since(11)
          .known_inputs({{1, "position"}})
          .type_sensitive()
          .limit("the position may be data if all items have one shape"),
      Operator("SequenceConstruct", construct).since(11).type_sensitive(),
      Operator("SequenceEmpty", empty).since(11),
      Operator("SequenceErase", erase).since(11).known_inputs({{1, "position"}}).type_sensitive(),
      Operator("SequenceInsert", insert).since(11).known_inputs({{2, "position"}}).type_sensitive(),
      Operator("SequenceLength", length).since(11),
      Operator("SequenceMap", map).since(17).type_sensitive(),
      Operator("SplitToSequence", split_to_sequence).since(11).known_inputs({{1, "split"}}).type_sensitive(),
  };
}

}  // namespace mlpk::import
