#include "packager/ops/text_search.h"

#include <fmt/format.h>

#include "packager/ops/math.h"
#include "packager/ops/regex.h"

namespace mlpk::ops {
namespace {

static_assert(Automaton::kEndOfText == kPastTheEnd);

Value table_of(Builder& b, std::span<const int32_t> entries, const std::string& name) {
  return b.constant(Tensor::from_bytes(DType::I32, {std::ssize(entries)}, entries.data()), name);
}

Value any_of(Builder& b, Value flags) { return b.reduce(Reduction::Max, b.flatten(flags), {0}); }

Automaton compiled(std::string_view pattern, Allowance& bytes) {
  Automaton automaton = compile_regex(pattern);
  bytes.spend(static_cast<double>(sizeof(int) * automaton.effort));
  return automaton;
}

// i64 [strings, places]: the length of the longest match at each of the first places, or -1.
Value match_lengths(Builder& b, Value letters, const Automaton& automaton, const Dim& places) {
  const Value classes = b.take(table_of(b, automaton.classes, "byte_classes"), letters, 0);
  const Value steps = table_of(b, automaton.steps, "regex_steps");
  const Dim& width = letters.dim(1);
  const Value before = b.pad(classes, {0, 1}, {0, places - width - 1}, automaton.classes[kPastTheEnd]);
  const Value starts = b.take(table_of(b, automaton.starts, "regex_starts"), before, 0);
  const auto step = [&](const Values& parameters) {
    const Value at = b.min(b.add(b.iota(places), parameters[0]), b.size(width - 1));
    const Value entry =
        b.take(steps, b.add(b.mul(parameters[1], automaton.class_count), b.take(classes, at, 1)), 0);
    const Value states = b.apply(Fn::Shr, {entry, 1});
    const Value lengths = b.select(b.eq(b.apply(Fn::And, {entry, 1}), 1), parameters[0], parameters[2]);
    return Values{any_of(b, b.gt(states, Automaton::kDead)), states, lengths};
  };
  return b.loop(b.size(width), b.scalar(DType::Bool, 1), {starts, b.full(DType::I64, starts.shape(), -1)}, 0,
                step)[2];
}

// i64 [strings, matches] each. After a string's last match, both are the place of the last column.
struct Matches {
  Value starts;
  Value ends;
  Value counts;  // [strings, 1]
};

Matches matches_in(Builder& b, Value letters, const Automaton& pattern, int64_t fewest_letters) {
  const Dim& width = letters.dim(1);
  const Value places = b.iota(width, 1, 2);
  const Value none = b.size(width - 1);
  const Value ends = b.add(places, b.max(match_lengths(b, letters, pattern, width), 0.0));
  Value counts_enough = b.gt(ends, places);
  if (fewest_letters > 1) {
    const Value starts_letter = b.cast(b.unary(Fn::Not, b.eq(b.div(letters, 64), 2)), DType::I32);
    const Value earlier = accumulate(b, Reduction::Sum, starts_letter, 1, true, false);
    counts_enough = b.ge(b.sub(b.take_along(earlier, ends, 1), earlier),
                         static_cast<double>(std::min<int64_t>(fewest_letters, INT32_MAX)));
  }
  const Value next = accumulate(b, Reduction::Min, b.select(counts_enough, places, none), 1, false, true);

  const auto one_match = [&](const Values& parameters) {
    const Value end = b.take_along(ends, parameters[1], 1);
    const Value following = b.take_along(next, end, 1);
    return Values{any_of(b, b.lt(following, none)), following, parameters[1], end};
  };
  const Value first = b.slice(next, 1, 0, 1);
  const Values found = b.loop(none, any_of(b, b.lt(first, none)), {first}, width - 1, one_match);
  const Dim most = b.bind(found[0], "pieces", 0, width.upper() - 1);
  const auto by_string = [&](Value stacked) {
    return b.transpose(b.squeeze(b.slice(stacked, 0, 0, most), 2), {1, 0});
  };
  const Value starts = by_string(found[2]);
  return {starts, by_string(found[3]), b.reduce(Reduction::Sum, b.cast(b.lt(starts, none), DType::I64), {1})};
}

// Each match becomes the end of one text and the start of another.
Value without_matches(Builder& b, Value letters, const Automaton& pattern) {
  const auto [starts, ends, counts] = matches_in(b, letters, pattern, 1);
  Value changes = b.full(DType::I32, letters.shape(), 0);
  for (const auto& [places, change] : {std::pair(starts, 1), std::pair(ends, -1)})
    changes = b.scatter(changes, {0, ir::kIndexed}, {places}, b.full(DType::I32, places.shape(), change),
                        Reduction::Sum);
  return b.select(b.gt(b.scan(Reduction::Sum, changes, 1), 0.0), kPastTheEnd, letters);
}

Pieces pieces_of(Builder& b, const Text& text, const Matches& matches) {
  const Value offsets = b.reshape(offsets_of(b, text.spans), matches.counts.shape());
  const Value spans = make_spans(b, b.add(offsets, matches.starts), b.sub(matches.ends, matches.starts));
  Shape shape = text.spans.shape();
  shape.push_back(spans.dim(1));
  const Value kept = b.select(b.lt(b.iota(spans.dim(1)), matches.counts), spans, 0.0);
  return {{b.reshape(kept, shape), text.bytes, text.longest, text.name},
          b.reshape(matches.counts, text.spans.shape())};
}

}  // namespace

Value matches_whole(Builder& b, const Text& text, std::string_view pattern, Allowance& bytes) {
  const Value lengths = match_lengths(b, letters_of(b, text), compiled(pattern, bytes), 1);
  return b.eq(b.reshape(lengths, text.spans.shape()), lengths_of(b, text.spans));
}

Pieces find_matches(Builder& b, const Text& text, std::string_view pattern, int64_t fewest_letters,
                    const std::vector<std::string>& separators, Allowance& bytes) {
  Value letters = letters_of(b, text);
  for (const std::string& separator : separators)
    letters = without_matches(b, letters, compiled(separator, bytes));
  return pieces_of(b, text, matches_in(b, letters, compiled(pattern, bytes), fewest_letters));
}

Pieces split_text(Builder& b, const Text& text, const std::string& delimiter, int64_t most_splits,
                  Allowance& bytes) {
  std::string pattern = R"([^\t-\r\x1c-\x1f\x85\pZ]+)";
  if (!delimiter.empty())
    pattern =
        joined(delimiter, "", [](char c) { return c > 0 ? fmt::format("\\x{:02x}", c) : std::string(1, c); });
  Matches parts = matches_in(b, letters_of(b, text), compiled(pattern, bytes), 1);
  const Value lengths = b.reshape(lengths_of(b, text.spans), parts.counts.shape());
  if (!delimiter.empty()) {
    const Dim more = min(lengths.dim(0), 1);
    parts = {b.pad(parts.ends, {0, more}, {0, 0}, 0.0),
             b.min(b.pad(parts.starts, {0, 0}, {0, more}, INT32_MAX), lengths), b.add(parts.counts, 1.0)};
  }
  if (most_splits >= 0 && most_splits < text.longest) {
    const Dim count = min(parts.starts.dim(1), most_splits + 1);
    const Value is_last = b.eq(b.iota(count), static_cast<double>(most_splits));
    parts = {b.slice(parts.starts, 1, 0, count), b.select(is_last, lengths, b.slice(parts.ends, 1, 0, count)),
             b.min(parts.counts, b.size(count))};
  }
  return pieces_of(b, text, parts);
}

}  // namespace mlpk::ops
