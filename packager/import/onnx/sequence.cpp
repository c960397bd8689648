// Sequences and optionals. They exist only during import: a sequence is a list of the graph's values.
#include <algorithm>

#include "packager/import/onnx/families.h"
#include "packager/import/onnx/scope.h"
#include "packager/import/onnx/subgraph.h"
#include "packager/import/onnx/unknown.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

constexpr int64_t kMaxLength = 1 << 16;

Values sequence_input(Context& c, int index) {
  const Datum& datum = c.datum(index);
  if (datum.kind != Datum::Kind::Sequence)
    fail("input {} must be a sequence of tensors, but is {}", index, describe(datum));
  return datum.items;
}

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

void length(Context& c) { c.output(c.builder().size(std::ssize(sequence_input(c, 0)))); }

void at(Context& c) {
  Builder& b = c.builder();
  const Values items = sequence_input(c, 0);
  const Value position = c.input(1);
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

void concat(Context& c) {
  Builder& b = c.builder();
  const Values items = sequence_input(c, 0);
  if (items.empty()) fail("its sequence is empty");
  const bool stacks = c.flag_attr("new_axis");
  const int axis = ir::normalize_axis(c.int_attr("axis"), items[0].rank() + (stacks ? 1 : 0));
  c.output(stacks ? ops::stack(b, items, axis) : b.concat(items, axis));
}

std::vector<Dim> equal_chunks(Context& c, const Dim& total, const Dim& chunk) {
  c.builder().require_le(1, chunk, "one and the size of a part");
  const Dim count = ceil_div(total, chunk);
  if (!count.is_constant()) {
    throw Unsupported(fmt::format("its sequence's length must be known at build time{}",
                                  ways_to_know(c.scope().translation(), count)));
  }
  if (count.upper() > kMaxLength)
    fail("its sequence would have {} items, and the most is {}", count.upper(), kMaxLength);
  std::vector<Dim> sizes;
  sizes.reserve(count.upper());
  for (int64_t part = 0; part < count.upper(); ++part) sizes.push_back(min(chunk, total - chunk * part));
  return sizes;
}

void split(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int axis = c.axis_attr("axis", 0, x.rank());
  const bool keeps_axis = c.flag_attr("keepdims", true) || c.has_input(1);
  const bool has_list = c.has_input(1) && c.input(1).rank() > 0;
  Values items = ops::split(
      b, x, axis, has_list ? c.sizes(1) : equal_chunks(c, x.dim(axis), c.has_input(1) ? c.size(1) : 1));
  for (Value& item : items) item = keeps_axis ? item : b.squeeze(item, axis);
  c.output(Datum::sequence(std::move(items)));
}

void map(Context& c) {
  const onnx::Graph& body = c.graph_attr("body");
  const size_t count = sequence_input(c, 0).size();
  std::vector<Values> results(c.output_count());
  for (size_t item = 0; item < count; ++item) {
    std::vector<Datum> arguments;
    for (int index = 0; index < c.input_count(); ++index) {
      const Datum& given = c.datum(index);
      const bool is_sequence = given.kind == Datum::Kind::Sequence;
      if (is_sequence && given.items.size() != count)
        fail("its sequences have the lengths {} and {}", count, given.items.size());
      arguments.push_back(is_sequence ? given.items[item] : given);
    }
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
      Operator("ConcatFromSequence", concat).since(11).type_sensitive(),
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
      Operator("SplitToSequence", split).since(11).known_inputs({{1, "split"}}).type_sensitive(),
  };
}

}  // namespace mlpk::import
