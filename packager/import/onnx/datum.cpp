#include "packager/import/onnx/datum.h"

#include <map>
#include "formats/base/error.h"
#include "packager/import/budget.h"

namespace mlpk::import {

Datum Datum::of_text(const ops::Text& text) {
  Datum datum(Kind::Text, text.spans);
  datum.items = {text.bytes};
  datum.longest = text.longest;
  datum.bound_name = text.name;
  return datum;
}

Datum Datum::sequence(ir::Values items) {
  check_list_length(std::ssize(items));
  Datum datum(Kind::Sequence, {});
  datum.items = std::move(items);
  return datum;
}

Datum constant_datum(ir::Builder& b, const onnx::Literal& literal, std::string name) {
  const ir::Value value = b.constant(literal.tensor, std::move(name));
  return literal.strings ? Datum::strings(value, *literal.strings) : Datum(value);
}

ops::Text text_of(ir::Builder& b, const Datum& datum) {
  if (datum.kind == Datum::Kind::Strings) return ops::constant_text(b, *datum.labels, datum.value);
  return {datum.value, datum.items.at(0), datum.longest, datum.bound_name};
}

ir::Value string_positions(ir::Builder& b, const Datum& datum, const Labels& keys) {
  if (datum.kind == Datum::Kind::Text) return ops::find_string(b, text_of(b, datum), keys);
  std::map<std::string_view, int64_t> by_key;
  for (int64_t i = 0; i < std::ssize(keys); ++i) by_key[keys[i]] = i;
  const auto position = [&](const std::string& label) {
    return by_key.contains(label) ? by_key.at(label) : std::ssize(keys);
  };
  return b.take(b.ints(mapped<int64_t>(*datum.labels, position)), datum.value, 0);
}

void share_bytes(ir::Builder& b, const std::vector<Datum*>& strings) {
  const auto texts =
      ops::in_one_vector(b, mapped<ops::Text>(strings, [&](Datum* x) { return text_of(b, *x); }));
  for (size_t i = 0; i < strings.size(); ++i) *strings[i] = Datum::of_text(texts[i]);
}

std::string describe(const Datum& datum) {
  switch (datum.kind) {
    case Datum::Kind::Absent: return "left out";
    case Datum::Kind::Tensor: return to_string(datum.value.type());
    case Datum::Kind::Text:
    case Datum::Kind::Strings: return "string" + to_string(datum.value.shape());
    case Datum::Kind::Maps: return "a sequence of maps";
    case Datum::Kind::Sequence: return fmt::format("a sequence of length {}", datum.items.size());
    case Datum::Kind::Stack: return "a sequence of length " + to_string(datum.value.dim(0));
    case Datum::Kind::Nothing: return "an empty optional";
  }
  bug("a datum has no kind");
}

}  // namespace mlpk::import
