// What a name in an ONNX graph stands for. The compiled graph has only tensors of numbers: strings,
// sequences and optionals are resolved during import.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "packager/ir/builder.h"
#include "packager/ops/text.h"

namespace mlpk::import {

using Labels = std::vector<std::string>;

struct UnsureRank;

struct Datum {
  enum class Kind : uint8_t {
    Absent,    // an input that is left out
    Tensor,    // `value`
    Strings,   // a tensor of strings: the integers in `value` are positions in `labels`
    Text,      // strings from the call: `value` has their spans, and `items` the vector of their bytes
    Maps,      // a sequence of maps: each row of `value` is one, and `labels` has each column's key
    Sequence,  // `items`. An optional that holds something is that thing.
    Stack,     // a sequence of tensors of one shape, as the rows of `value`. Its length may be free.
    Nothing,   // an optional that holds nothing
  };

  Datum() = default;
  Datum(ir::Value tensor)  // NOLINT(google-explicit-constructor): nearly every datum is a tensor
      : kind(tensor ? Kind::Tensor : Kind::Absent), value(tensor) {}
  Datum(Kind its_kind, ir::Value its_value) : kind(its_kind), value(its_value) {}
  Datum(Kind its_kind, ir::Value its_value, Labels table)
      : kind(its_kind), value(its_value), labels(std::make_shared<const Labels>(std::move(table))) {}

  static Datum strings(ir::Value positions, Labels table) {
    return {Kind::Strings, positions, std::move(table)};
  }
  static Datum of_text(const ops::Text& text);
  static Datum maps(ir::Value rows, Labels keys) { return {Kind::Maps, rows, std::move(keys)}; }
  static Datum sequence(ir::Values items);
  static Datum stack(ir::Value rows) { return {Kind::Stack, rows}; }
  static Datum nothing() { return {Kind::Nothing, {}}; }

  bool is_sequence() const { return kind == Kind::Sequence || kind == Kind::Stack; }
  bool holds_strings() const { return kind == Kind::Strings || kind == Kind::Text; }

  Kind kind = Kind::Absent;
  ir::Value value;
  std::shared_ptr<const Labels> labels;
  ir::Values items;
  int64_t longest = 0;  // this and the next as in ops::Text
  std::string bound_name;
  std::shared_ptr<const UnsureRank> unsure_rank;
};

Datum constant_datum(ir::Builder& b, const onnx::Literal& literal, std::string name = {});

// Of a datum that holds strings.
ops::Text text_of(ir::Builder& b, const Datum& datum);
ir::Value string_positions(ir::Builder& b, const Datum& datum, const Labels& keys);  // as ops::find_string

// Makes text of these, which hold strings, with all their bytes in one vector.
void share_bytes(ir::Builder& b, const std::vector<Datum*>& strings);

// "f32[1,3]", "a sequence of length 2"
std::string describe(const Datum& datum);

}  // namespace mlpk::import
