// The bytes are the size of a trie, that trie, and the replacements, each with a NUL at its end. The trie is
// a double array of 32-bit units: the child for a byte is at (node ^ offset ^ byte), if that unit has the
// byte as its label, and the unit at (node ^ offset) has a leaf's value.
#include "packager/tokenizer/charsmap.h"

#include <openssl/evp.h>

#include <cstring>

#include "formats/base/escape.h"

namespace mlpk::tokenizer {
namespace {

constexpr size_t kLongestKey = 5;
constexpr size_t kLongestReplacement = 256;
constexpr size_t kMostMapNodes = 1 << 18;
constexpr uint32_t kIsValue = 1U << 31;
constexpr uint32_t kHasLeaf = 1U << 8;
constexpr uint32_t kHasLongOffset = 1U << 9;

}  // namespace

std::map<std::string, std::string> read_charsmap(const Settings& base64) {
  const std::string& text = base64.text();
  std::string bytes(text.size(), 0);
  const int size = text.size() > INT32_MAX ? -1
                                           : EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                                                             reinterpret_cast<const uint8_t*>(text.data()),
                                                             static_cast<int>(text.size()));
  const auto check = [&](bool holds) {
    if (!holds) base64.fail("is damaged");
  };
  const auto word = [&](size_t index) {
    uint32_t value = 0;
    std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
    return value;
  };
  check(size >= 8 && word(0) >= 4 && word(0) <= static_cast<size_t>(size) - 4);
  const std::string_view replacements = std::string_view(bytes).substr(4 + word(0), size - 4 - word(0));
  const auto unit = [&](uint32_t index) { return index < word(0) / 4 ? word(1 + index) : kIsValue; };

  std::map<std::string, std::string> rules;
  std::vector<std::pair<uint32_t, std::string>> nodes = {{0, ""}};
  for (size_t next = 0; next < nodes.size(); ++next) {
    const auto [node, key] = nodes[next];
    const uint32_t base = node ^ (unit(node) >> 10 << ((unit(node) & kHasLongOffset) != 0 ? 8 : 0));
    if (!key.empty() && (unit(node) & kHasLeaf) != 0) {
      const size_t start = unit(base) & ~kIsValue;
      check(start < replacements.size() && valid_utf8(key) == key);
      const std::string_view rest = replacements.substr(start, kLongestReplacement + 1);
      const std::string& replacement = rules[key] = rest.substr(0, rest.find('\0'));
      if (replacement.size() > kLongestReplacement)
        base64.fail("has a replacement of more than {} bytes", kLongestReplacement);
      check(valid_utf8(replacement) == replacement);
    }
    for (uint32_t byte = 1; byte <= UINT8_MAX && key.size() < kLongestKey; ++byte) {
      if ((unit(base ^ byte) & (kIsValue | UINT8_MAX)) == byte)
        nodes.emplace_back(base ^ byte, key + static_cast<char>(byte));
    }
    if (nodes.size() > kMostMapNodes)
      base64.fail("has keys with more than {} different starts", kMostMapNodes);
  }
  return rules;
}

}  // namespace mlpk::tokenizer
