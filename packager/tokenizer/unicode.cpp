#include "packager/tokenizer/unicode.h"

#include <utf8proc.h>

#include <charconv>

#include "formats/base/escape.h"
#include "formats/base/text.h"
#include "packager/tokenizer/generated/unicode_classes.h"

namespace mlpk::tokenizer {
namespace {

using Points = std::vector<int32_t>;

CodePoints both(CodePoints a, const CodePoints& b) {
  a.insert(a.end(), b.begin(), b.end());
  return ops::merged(a);
}

// By their two letters.
const std::map<std::string, CodePoints>& categories() {
  static const auto kAll = [] {
    std::map<std::string, CodePoints> all;
    for (int32_t first = 0, end = 0; first <= ops::kLastCodePoint; first = end) {
      while (end <= ops::kLastCodePoint && utf8proc_category(end) == utf8proc_category(first)) ++end;
      all[utf8proc_category_string(first)].emplace_back(first, end - 1);
    }
    for (const std::string_view entry : split(trimmed(kNewerCategories), ";")) {
      if (entry.empty()) continue;
      const CodePoints newer = points_of(trimmed(entry).substr(3));
      for (auto& [name, points] : all)
        points = trimmed(entry).starts_with(name) ? both(points, newer)
                                                  : ops::all_but(both(ops::all_but(points), newer));
    }
    return all;
  }();
  return kAll;
}

Points decomposed(int32_t point, bool with_compatibility) {
  constexpr int kLongest = 32;
  Points points(kLongest);
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (with_compatibility ? UTF8PROC_COMPAT : 0));
  points.resize(utf8proc_decompose_char(point, points.data(), kLongest, options, nullptr));
  return points;
}

Points composed(Points points) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  points.resize(utf8proc_normalize_utf32(points.data(), std::ssize(points), options));
  return points;
}

template <class Visit>
void for_each_point(std::string_view list, const Visit& visit) {
  for (const auto& [first, last] : points_of(list)) {
    for (int32_t point = first; point <= last; ++point) visit(point);
  }
}

}  // namespace

CodePoints points_of(std::string_view list) {
  return mapped<std::pair<int32_t, int32_t>>(split(trimmed(list), " "), [](std::string_view range) {
    const auto number = [](std::string_view digits) {
      int32_t point = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), point, 16);
      return point;
    };
    return std::pair(number(range), number(range.substr(range.find('-') + 1)));
  });
}

std::string utf8(int32_t point) {
  std::array<uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + mlpk_utf8_put(point, bytes.data())};
}

CodePoints white_space() { return points_of("9-d 20 85 a0 1680 2000-200a 2028-2029 202f 205f 3000"); }

static CodePoints alphanumerics() {
  CodePoints points =
      points_of("24b6-24e9 1f130-1f149 1f150-1f169 1f170-1f189");  // letters in circles and squares
  for (const char* name : {"L", "M", "Nd", "Nl", "Pc"}) points = both(points, class_named(name));
  return points;
}

CodePoints word_letters() { return both(alphanumerics(), points_of("200c-200d")); }

CodePoints class_named(std::string_view name) {
  if (name == "s") return white_space();
  if (name == "d") return class_named("Nd");
  if (name == "w") return both(alphanumerics(), points_of("b2-b3 b9 bc-be"));
  CodePoints points;
  for (const auto& [category, own] : categories()) {
    if (!name.empty() && category.starts_with(name)) points = both(points, own);
  }
  return points;
}

PointValues letter_kinds() {
  return PointValues().set(white_space(), MLPK_SPACE_LETTER).set(word_letters(), MLPK_WORD_LETTER);
}

PointValues combining_classes() {
  PointValues classes;
  for_each_point(kCombining, [&](int32_t point) {
    classes.values[point] = utf8proc_get_property(point)->combining_class;
  });
  return classes;
}

PointValues cluster_classes() {
  const std::map<int, uint32_t> names = {{UTF8PROC_BOUNDCLASS_CR, MLPK_CLUSTER_CR},
                                         {UTF8PROC_BOUNDCLASS_LF, MLPK_CLUSTER_LF},
                                         {UTF8PROC_BOUNDCLASS_CONTROL, MLPK_CLUSTER_CONTROL},
                                         {UTF8PROC_BOUNDCLASS_EXTEND, MLPK_CLUSTER_EXTEND},
                                         {UTF8PROC_BOUNDCLASS_ZWJ, MLPK_CLUSTER_JOINER},
                                         {UTF8PROC_BOUNDCLASS_SPACINGMARK, MLPK_CLUSTER_SPACING},
                                         {UTF8PROC_BOUNDCLASS_PREPEND, MLPK_CLUSTER_PREPEND},
                                         {UTF8PROC_BOUNDCLASS_L, MLPK_CLUSTER_L},
                                         {UTF8PROC_BOUNDCLASS_V, MLPK_CLUSTER_V},
                                         {UTF8PROC_BOUNDCLASS_T, MLPK_CLUSTER_T},
                                         {UTF8PROC_BOUNDCLASS_LV, MLPK_CLUSTER_LV},
                                         {UTF8PROC_BOUNDCLASS_LVT, MLPK_CLUSTER_LVT},
                                         {UTF8PROC_BOUNDCLASS_EXTENDED_PICTOGRAPHIC, MLPK_CLUSTER_EMOJI}};
  PointValues classes;
  for_each_point("0-1ffff e0000-e0fff", [&](int32_t point) {
    const auto found = names.find(utf8proc_get_property(point)->boundclass);
    if (found != names.end()) classes.values[point] = found->second;
  });
  for (const char* marks : {"Mn", "Me"}) classes.set(class_named(marks), MLPK_CLUSTER_EXTEND);
  return classes;
}

Replacements lower_cases() {
  Replacements all;
  for_each_point("0-1ffff", [&](int32_t point) {
    if (utf8proc_tolower(point) != point) all[point] = utf8(utf8proc_tolower(point));
  });
  for (const auto& [upper, lower] : points_of(kNewerLowerCase)) all[upper] = utf8(lower);
  all[0x130] = "i\u0307";
  return all;
}

Replacements decompositions(bool with_compatibility) {
  Replacements all;
  for_each_point(kDecomposing, [&](int32_t point) {
    const Points parts = decomposed(point, with_compatibility);
    if (parts != Points{point}) all[point] = joined(parts, "", utf8);
  });
  return all;
}

std::map<std::pair<uint32_t, uint32_t>, uint32_t> compositions() {
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> all;
  for_each_point(kDecomposing, [&](int32_t point) {
    const Points parts = decomposed(point, false);
    if (parts.size() > 1 && composed(parts) == Points{point})
      all[{composed({parts.begin(), parts.end() - 1})[0], parts.back()}] = point;
  });
  return all;
}

// What is not printable in Latin-1 counts on from U+0100.
std::string bytes_of_token(std::string_view token) {
  constexpr char32_t kShifted = 0x100;
  std::string bytes;
  while (!token.empty()) {
    const auto [code, length] = first_character(token);
    token.remove_prefix(length);
    const bool is_itself = (code > ' ' && code < 0x7f) || (code > 0xa0 && code < kShifted && code != 0xad);
    const char32_t position = code - kShifted;
    if (length == 0 || (!is_itself && position > 67)) return {};
    bytes += static_cast<char>(is_itself        ? code
                               : position <= 32 ? position
                               : position < 67  ? position + 94
                                                : 0xad);
  }
  return bytes;
}

}  // namespace mlpk::tokenizer
