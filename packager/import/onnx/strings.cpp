// Operators on the letters of strings.
#include "formats/base/suggest.h"
#include "packager/import/onnx/context.h"
#include "packager/import/onnx/scope.h"
#include "packager/ops/movement.h"
#include "packager/ops/text_search.h"

namespace mlpk::import {
namespace {

Allowance& bytes_left(const Context& c) { return c.translation().budget.bytes(); }

void string_concat(Context& c) {
  const ops::Text first = c.text(0);
  c.output(Datum::of_text(ops::concatenated(c.builder(), first, c.text(1))));
}

void regex_full_match(Context& c) {
  c.output(ops::matches_whole(c.builder(), c.text(0), c.string_attr("pattern"), bytes_left(c)));
}

void string_split(Context& c) {
  const ops::Pieces pieces = ops::split_text(c.builder(), c.text(0), c.string_attr("delimiter", ""),
                                             c.int_attr("maxsplit", -1), bytes_left(c));
  c.output(0, Datum::of_text(pieces.text));
  c.output(1, pieces.counts);
}

void string_normalizer(Context& c) {
  Builder& b = c.builder();
  const std::string locale = lower_case(c.string_attr("locale", ""));
  if (locale.starts_with("tr") || locale.starts_with("az"))
    fail("the locale {} has cases of its own", quote(locale));
  const std::string action = c.choice_attr("case_change_action", {"NONE", "LOWER", "UPPER"});
  const bool minds_case = c.flag_attr("is_case_sensitive");
  Labels stop_words = c.strings_attr("stopwords", {});
  ops::Text text = c.text(0);
  if (text.spans.rank() == 0 || text.spans.rank() > 2)
    fail("it takes [n] or [1,n] strings, but has {}", describe(c.datum(0)));
  if (!stop_words.empty()) {
    if (!minds_case) stop_words = mapped<std::string>(stop_words, ops::in_lower_case);
    const Value positions = ops::find_string(b, minds_case ? text : ops::in_case(b, text, false), stop_words);
    const Value kept =
        b.nonzero(b.reshape(b.eq(positions, static_cast<double>(stop_words.size())), {text.spans.dim(-1)}));
    // Where none is left, it gives one empty string.
    text.spans = ops::pad_with(b, b.take(text.spans, kept, -1), -1, 0, max(kept.dim(0), 1) - kept.dim(0));
  }
  c.output(Datum::of_text(action == "NONE" ? text : ops::in_case(b, text, action == "UPPER")));
}

void tokenizer(Context& c) {
  Builder& b = c.builder();
  Labels separators = c.strings_attr("separators", {});
  std::string pattern = c.string_attr("tokenexp", "");
  if (separators.empty() == pattern.empty()) fail("it needs either separators or tokenexp");
  if (pattern.empty()) pattern = separators == Labels{""} ? "(?s)." : "(?s).+";
  std::erase(separators, "");
  const auto [found, counts] =
      ops::find_matches(b, c.text(0), pattern, c.int_attr("mincharnum"), separators, bytes_left(c));

  const Labels extras = {c.string_attr("pad_value"), "\x02", "\x03"};
  const std::vector<ops::Text> both =
      ops::in_one_vector(b, {found, ops::constant_text(b, extras, b.iota(3))});
  const auto extra = [&](int which) { return b.slice(both[1].spans, 0, which, 1); };
  const int64_t marks = c.flag_attr("mark") ? 1 : 0;
  ops::Text tokens = both[0];
  tokens.spans = ops::pad_with(b, tokens.spans, -1, marks, marks, extra(1));
  const Value past =
      b.sub(b.iota(tokens.spans.dim(-1)), b.add(b.unsqueeze(counts, -1), static_cast<double>(marks)));
  const Value filling = b.select(b.lt(past, static_cast<double>(marks)), extra(2), extra(0));
  tokens.spans = b.select(b.lt(past, 0.0), tokens.spans, filling);
  c.output(Datum::of_text(tokens));
}

}  // namespace

std::vector<Operator> string_operators() {
  constexpr std::string_view kRegexLimits = "no scripts in \\p, and no octal escapes";
  return {
      Operator("RegexFullMatch", regex_full_match).since(20).limit(kRegexLimits),
      Operator("StringConcat", string_concat).since(20),
      Operator("StringNormalizer", string_normalizer).since(10).limit("not in Turkish or Azeri"),
      Operator("StringSplit", string_split).since(20),
      Operator("Tokenizer", tokenizer).in(kMicrosoftDomain).limit(kRegexLimits),
  };
}

}  // namespace mlpk::import
