// Changes JSON, YAML and CSV by whole words, lines and bracketed values, so that most mutants still parse and
// reach what lies behind the syntax. Half of the changes are libFuzzer's own.
#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>

#include "tests/fuzz/parts.h"

// The program that replays findings has no libFuzzer, and mutates nothing.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

constexpr auto kExtremes = std::to_array<std::string_view>({"0",
                                                            "1",
                                                            "2",
                                                            "-1",
                                                            "64",
                                                            "65",
                                                            "65536",
                                                            "2147483648",
                                                            "4294967296",
                                                            "1099511627776",
                                                            "72057594037927936",
                                                            "9223372036854775807",
                                                            "-9223372036854775808",
                                                            "18446744073709551616",
                                                            "1e308",
                                                            "1e-320",
                                                            "0.5",
                                                            "null",
                                                            "true",
                                                            "[]",
                                                            "{}",
                                                            "\"\"",
                                                            "\\u0000",
                                                            "../"});

struct Range {
  size_t start = 0;
  size_t size = 0;
};

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

Range word_at(std::string_view text, size_t at) {
  while (at < text.size() && !is_in_word(text[at])) ++at;
  size_t end = at;
  while (at > 0 && is_in_word(text[at - 1])) --at;
  while (end < text.size() && is_in_word(text[end])) ++end;
  return {at, end - at};
}

Range number_at(std::string_view text, size_t at) {
  return word_at(text, std::min(text.find_first_of("0123456789", at), text.size()));
}

Range line_at(std::string_view text, size_t at) {
  const size_t start = text.substr(0, at).rfind('\n') + 1;
  return {start, std::min(text.find('\n', at), text.size() - 1) + 1 - start};
}

// What follows the next comma or opening bracket, up to the end of that item.
Range item_at(std::string_view text, size_t at) {
  const size_t start = std::min(text.find_first_of(",[{(", at), text.size() - 1) + 1;
  size_t end = start;
  for (int depth = 0; end < text.size(); ++end) {
    const char c = text[end];
    if (c == '[' || c == '{' || c == '(') ++depth;
    if (((c == ']' || c == '}' || c == ')') && --depth < 0) || (c == ',' && depth == 0)) break;
  }
  return {start, end - start};
}

void mutate(std::string& text, std::minstd_rand& random) {
  const auto pick = [&](auto find) { return find(text, random() % text.size()); };
  const auto part = [&](Range range) { return text.substr(range.start, range.size); };
  const auto replace = [&](Range range, std::string_view with) {
    text.replace(range.start, range.size, with);
  };
  const std::string_view extreme = kExtremes.at(random() % kExtremes.size());
  const Range item = pick(item_at);
  const Range line = pick(line_at);
  switch (random() % 9) {
    case 0: return replace(pick(word_at), part(pick(word_at)));
    case 1: return replace(pick(word_at), extreme);
    case 2: return replace(pick(number_at), extreme);
    case 3: return replace(pick(number_at), part(pick(number_at)));
    case 4: return replace(item, part(item) + "," + part(item));
    case 5: return replace(item, part(pick(item_at)));
    case 6: return replace({item.start, item.size + (text[item.start + item.size] == ',' ? 1 : 0)}, "");
    case 7: return replace(line, part(pick(line_at)) + part(line));
    default: return replace(line, "");
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(mlpk::fuzz::text_of(data, size));
  mutate(text, random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
