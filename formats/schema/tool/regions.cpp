#include "formats/schema/tool/regions.h"

#include "formats/base/error.h"
#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/text.h"

namespace mlpk::schema {
namespace {

// The words between "mlpk-schema" and the end of the comment, if the line is a marker.
std::optional<std::vector<std::string>> marker_words(std::string_view line) {
  std::vector<std::string> words = split_words(line);
  if (words.size() < 2 || words[1] != "mlpk-schema") return std::nullopt;
  if (words[0] != "//" && words[0] != "/*" && words[0] != "#" && words[0] != "<!--") return std::nullopt;
  if (words.back() == "*/" || words.back() == "-->") words.pop_back();
  words.erase(words.begin(), words.begin() + 2);
  return words;
}

std::string region_text(const Schema& schema, const std::vector<std::string>& words,
                        const std::string& path) {
  if (words.size() < 3 || words[0] != "begin") {
    fail("a marker reads \"mlpk-schema begin BACKEND NAME...\" or \"mlpk-schema end\"");
  }
  return generate(schema, words[1], {words.begin() + 2, words.end()}, path, false);
}

}  // namespace

std::string fill_regions(const Schema& schema, std::string_view text, const std::string& path) {
  std::string result;
  int open_line = 0;  // of the region that is being skipped
  bool has_region = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const std::optional<std::vector<std::string>> words = marker_words(line);
    if (open_line == 0 || words) result += line;
    if (!words) continue;
    if (*words == std::vector<std::string>{"end"}) {
      if (open_line == 0) fail("{}:{}: this ends a region that has not begun", path, number);
      open_line = 0;
    } else if (open_line != 0) {
      break;
    } else {
      try {
        const std::string inside = region_text(schema, *words, path);
        result += line.ends_with("\r\n") ? replace_all(inside, "\n", "\r\n") : inside;
      } catch (const Error& error) {
        fail("{}:{}: {}", path, number, error.what());
      }
      open_line = number;
      has_region = true;
    }
  }
  if (open_line != 0)
    fail("{}:{}: this region has no end\n  add a comment \"mlpk-schema end\"", path, open_line);
  if (!has_region) fail("{} has no region\n  add a comment \"mlpk-schema begin BACKEND NAME...\"", path);
  return result;
}

}  // namespace mlpk::schema
