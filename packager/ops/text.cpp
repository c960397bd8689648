#include "packager/ops/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <set>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/tensor/text.h"
#include "packager/ops/lookup.h"

namespace mlpk::ops {
namespace {

// i32: byte `position` of each string, which broadcast together.
Value letter_at(Builder& b, const Text& text, Value position) {
  const Value is_inside = b.both(b.ge(position, 0.0), b.lt(position, lengths_of(b, text.spans)));
  const Value bytes = b.pad(text.bytes, {1}, {0}, 0.0);  // so that there is one to read for no byte
  const Value at = b.select(is_inside, b.add(b.add(offsets_of(b, text.spans), position), 1.0), 0.0);
  return b.select(is_inside, b.cast(b.take(bytes, at, 0), DType::I32), kPastTheEnd);
}

Dim width_of(Builder& b, const Text& text) {
  const Value longest = b.max(b.reduce(Reduction::Max, b.flatten(lengths_of(b, text.spans)), {0}), 0.0);
  return b.bind(longest, "width", 0, text.longest, text.name);
}

Text with_last_axis(Builder& b, Text text) {
  text.spans = b.unsqueeze(text.spans, -1);
  return text;
}

// The start of each row of a matrix of bytes is a string.
Text from_rows(Builder& b, Value letters, Value lengths, int64_t longest) {
  const Value offsets =
      b.mul(b.reshape(b.iota(lengths.type().size()), lengths.shape()), b.size(letters.dim(-1)));
  return {make_spans(b, offsets, lengths), b.flatten(b.cast(letters, DType::U8)), longest};
}

// ONNX Runtime takes these from the C library, where the sharp s has no capital.
int32_t other_case(int32_t point, bool upper) {
  if (upper) return point == 0xdf ? point : utf8proc_toupper(point);
  return utf8proc_tolower(point);
}

// Through a table of pages, of which most are alike.
Value with_other_case(Builder& b, Value points, bool upper) {
  constexpr int32_t kPage = 64;
  constexpr int32_t kPages = 0x20000 / kPage;  // no letter beyond has a case
  std::map<Ints, int64_t> known;
  Ints pages;
  Ints changes;
  for (int32_t page = 0; page <= kPages; ++page) {
    Ints own;
    for (int32_t point = page * kPage; point < (page + 1) * kPage; ++point)
      own.push_back(other_case(point, upper) - point);
    const auto [found, is_new] = known.try_emplace(own, std::ssize(known));
    if (is_new) changes.insert(changes.end(), own.begin(), own.end());
    pages.push_back(found->second);
  }
  const Value table = b.constant(Tensor::from_ints(DType::U8, {std::ssize(pages)}, pages), "case_pages");
  const Value page = b.cast(b.take(table, b.min(b.div(points, kPage), kPages), 0), DType::I32);
  const Value at = b.add(b.mul(page, kPage), b.apply(Fn::And, {points, kPage - 1}));
  return b.add(points, b.take(b.constant(Tensor::from_ints(DType::I32, {std::ssize(changes)}, changes),
                                         "case_changes"),
                              at, 0));
}

}  // namespace

Value lengths_of(Builder& b, Value spans) { return b.apply(Fn::And, {spans, double{UINT32_MAX}}); }
Value offsets_of(Builder& b, Value spans) { return lengths_of(b, b.apply(Fn::Shr, {spans, kSpanShift})); }
Value make_spans(Builder& b, Value offsets, Value lengths) {
  return b.add(b.apply(Fn::Shl, {b.cast(offsets, DType::I64), kSpanShift}), b.cast(lengths, DType::I64));
}

Value letters_of(Builder& b, const Text& text) {
  Text column = text;
  column.spans = b.reshape(text.spans, {text.spans.type().size(), 1});
  return letter_at(b, column, b.iota(width_of(b, text) + 1));
}

Text constant_text(Builder& b, const std::vector<std::string>& table, Value positions) {
  const Tensor spans = text_tensor({std::ssize(table)}, table);
  const std::string& bytes = *spans.text();
  size_t longest = 0;
  for (const std::string& string : table) longest = std::max(longest, string.size());
  return {b.take(b.constant(spans.with_text(nullptr)), positions, 0),
          b.constant(Tensor::from_bytes(DType::U8, {std::ssize(bytes)}, bytes.data()), "strings"),
          static_cast<int64_t>(longest)};
}

std::vector<Text> in_one_vector(Builder& b, std::vector<Text> texts) {
  Values vectors;
  std::map<Value, Dim> starts;
  Dim total = 0;
  const Text widest = std::ranges::max(texts, {}, &Text::longest);
  for (Text& text : texts) {
    if (starts.try_emplace(text.bytes, total).second) total = total + vectors.emplace_back(text.bytes).dim(0);
    const Dim& start = starts.at(text.bytes);
    if (start != 0) text.spans = b.add(text.spans, make_spans(b, b.size(start), b.size(0)));
  }
  if (total.upper() > INT32_MAX)
    fail("its strings may take {} bytes, and the limit is {}", total.upper(), INT32_MAX);
  const Value bytes = b.concat(vectors, 0);
  for (Text& text : texts) text = {text.spans, bytes, widest.longest, widest.name};
  return texts;
}

// A hash, under which no two keys collide, finds the only key that a string can be. Then their bytes are
// compared.
Value find_string(Builder& b, const Text& text, const std::vector<std::string>& keys) {
  const Shape& shape = text.spans.shape();
  if (keys.empty()) return b.full(DType::I64, shape, 0);
  const auto width = static_cast<int64_t>(std::ranges::max(keys, {}, &std::string::size).size());
  const size_t distinct = std::set(keys.begin(), keys.end()).size();
  uint64_t factor = 0x9e3779b97f4a7c15;
  Ints hashes;
  do {
    factor += 2;
    hashes = mapped<int64_t>(keys, [&](const std::string& key) {
      uint64_t hash = 0;
      for (int64_t i = 0; i < width; ++i) {
        hash = (hash + (i < std::ssize(key) ? static_cast<uint8_t>(key[i]) : kPastTheEnd)) * factor;
        hash ^= static_cast<uint64_t>(static_cast<int64_t>(hash) >> 32) & UINT32_MAX;
      }
      return static_cast<int64_t>(hash);
    });
  } while (std::set(hashes.begin(), hashes.end()).size() < distinct);

  const Value hash = b.repeat(width, {b.full(DType::I64, shape, 0)}, [&](const Values& parameters) {
    const Value letter = b.cast(letter_at(b, text, parameters[0]), DType::I64);
    const Value product = b.mul(b.add(parameters[1], letter), b.size(static_cast<int64_t>(factor)));
    return Values{b.apply(Fn::Xor, {product, offsets_of(b, product)})};
  })[0];
  const auto count = static_cast<double>(keys.size());
  const Value found = find_key(b, hash, Tensor::from_ints(DType::I64, {std::ssize(keys)}, hashes));
  const Text key = constant_text(b, keys, b.min(found, count - 1));
  const Value is_as_long = b.eq(lengths_of(b, key.spans), lengths_of(b, text.spans));
  const Value is_key = b.repeat(width, {is_as_long}, [&](const Values& parameters) {
    return Values{
        b.both(parameters[1], b.eq(letter_at(b, text, parameters[0]), letter_at(b, key, parameters[0])))};
  })[0];
  return b.select(is_key, found, count);
}

Value are_equal(Builder& b, const Text& x, const Text& y) {
  const Value positions = b.iota(width_of(b, x) + 1);
  const Value are_alike =
      b.eq(letter_at(b, with_last_axis(b, x), positions), letter_at(b, with_last_axis(b, y), positions));
  return b.reduce(Reduction::Min, are_alike, {-1}, false);
}

Text concatenated(Builder& b, const Text& x, const Text& y) {
  const Value positions = b.iota(width_of(b, x) + width_of(b, y));
  const Text first = with_last_axis(b, x);
  const Value later = b.sub(positions, lengths_of(b, first.spans));
  const Value letters =
      b.select(b.lt(later, 0.0), letter_at(b, first, positions), letter_at(b, with_last_axis(b, y), later));
  return from_rows(b, letters, b.add(lengths_of(b, x.spans), lengths_of(b, y.spans)), x.longest + y.longest);
}

// The first byte of a letter decodes all of it, and writes the new one. That may be half as long again.
Text in_case(Builder& b, const Text& text, bool upper) {
  const Value letters = letters_of(b, text);
  const auto moved = [&](Value x, int64_t by, double fill) { return b.pad(x, {0, -by}, {0, by}, fill); };
  const auto low_bits = [&](Value x, int count) { return b.apply(Fn::And, {x, (1 << count) - 1.0}); };
  const auto count_over = [&](Value x, const Ints& limits) {
    Value count = b.scalar(DType::I32, 0);
    for (const int64_t limit : limits)
      count = b.add(count, b.cast(b.ge(x, static_cast<double>(limit)), DType::I32));
    return count;
  };
  const Value tail = b.select(b.lt(letters, 0xf5), count_over(letters, {0xc2, 0xe0, 0xf0}), 0.0);
  Value point =
      b.select(b.eq(tail, 0.0), letters, b.apply(Fn::And, {letters, b.apply(Fn::Shr, {0x3f, tail})}));
  Value is_whole = b.either(b.lt(letters, 0x80), b.gt(tail, 0.0));
  for (int i = 1; i <= 3; ++i) {
    const Value next = moved(letters, i, kPastTheEnd);
    point = b.select(b.ge(tail, i), b.add(b.mul(point, 64), low_bits(next, 6)), point);
    is_whole = b.both(is_whole, b.either(b.lt(tail, i), b.eq(b.div(next, 64), 2)));
  }
  const Value taken = b.select(is_whole, tail, 0.0);
  Value is_spent = b.eq(letters, kPastTheEnd);
  for (int i = 1; i <= 3; ++i) is_spent = b.either(is_spent, b.ge(moved(taken, -i, 0), i));

  const Value changed = with_other_case(b, point, upper);
  const Value more = b.select(is_whole, count_over(changed, {0x80, 0x800, 0x10000}), 0.0);
  const Value counts = b.select(is_spent, 0.0, b.add(more, 1.0));
  const Value starts = b.sub(b.scan(Reduction::Sum, counts, 1), counts);
  const Dim width = floor_div(letters.dim(1) * 3, 2) + 1;  // the last place takes what is not written
  Value result = b.full(DType::U8, {letters.dim(0), width}, 0);
  for (int i = 0; i <= 3; ++i) {
    const Value bits = b.apply(Fn::Shr, {changed, b.mul(b.sub(more, i), 6)});
    const Value lead =
        b.select(b.eq(more, 0.0), bits, b.apply(Fn::Or, {bits, b.apply(Fn::Shr, {0xff80, more})}));
    const Value byte = i == 0 ? b.select(is_whole, lead, letters) : b.add(low_bits(bits, 6), 0x80);
    const Value at = b.select(b.gt(counts, i), b.add(starts, i), -1.0);
    result = b.scatter(result, {0, ir::kIndexed}, {at}, b.cast(byte, DType::U8), Reduction::Replace);
  }
  const Value lengths = b.reshape(b.reduce(Reduction::Sum, counts, {1}), text.spans.shape());
  return from_rows(b, result, lengths, text.longest * 3 / 2);
}

std::string in_lower_case(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [point, length] = first_character(text);
    std::array<uint8_t, 4> bytes = {static_cast<uint8_t>(text[0])};
    const auto count =
        length > 0 ? utf8proc_encode_char(utf8proc_tolower(static_cast<int32_t>(point)), bytes.data()) : 1;
    result.append(bytes.begin(), bytes.begin() + count);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace mlpk::ops
