#include "formats/package/descriptor.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <set>
#include <tuple>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/file_limits.h"
#include "formats/base/sha256.h"
#include "formats/value/json.h"

namespace mlpk {
namespace {

constexpr std::string_view kTag = "\x89MLPK-DESCRIPTOR ";
constexpr size_t kSizeDigits = 8;
constexpr size_t kDigestDigits = 64;
static_assert(kTag.size() + kSizeDigits + 1 + kDigestDigits + 1 == kDescriptorHeaderBytes);

// A program that can read descriptors holds the tag too, but without the size after it.
std::optional<size_t> stated_size(std::string_view after_tag) {
  if (after_tag.size() <= kSizeDigits || after_tag[kSizeDigits] != ' ') return std::nullopt;
  size_t size = 0;
  const char* end = after_tag.data() + kSizeDigits;
  if (std::from_chars(after_tag.data(), end, size, 16).ptr != end) return std::nullopt;
  return size;
}

// memmem is many times faster than string_view::find on weights, where any one byte is common.
size_t find_tag(std::string_view text, size_t from) {
  if (from >= text.size()) return std::string_view::npos;
  const void* found = memmem(text.data() + from, text.size() - from, kTag.data(), kTag.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace

std::string encode_descriptor(const manifest::Descriptor& descriptor) {
  const std::string json = value::to_json(descriptor, value::JsonStyle::Compact);
  MLPK_ASSERT(json.size() <= UINT32_MAX);
  return fmt::format("{}{:08x} {} {}", kTag, json.size(), sha256(Bytes::borrow(json.data(), json.size())),
                     json);
}

size_t count_descriptors(const Chunks& file) {
  const auto count_in = [](std::string_view text) {
    size_t count = 0;
    for (size_t at = 0; (at = find_tag(text, at)) != std::string_view::npos;) {
      at += kTag.size();
      if (stated_size(text.substr(at))) ++count;
    }
    return count;
  };
  constexpr size_t kOverlap = kTag.size() + kSizeDigits;  // one byte short of what stated_size() needs
  size_t count = 0;
  std::string seam;
  for (const Bytes& chunk : file) {
    const std::string_view text = chunk.text();
    seam += text.substr(0, kOverlap);
    count += count_in(seam) + count_in(text);
    seam = text.size() > kOverlap ? text.substr(text.size() - kOverlap)
                                  : seam.substr(seam.size() - std::min(seam.size(), kOverlap));
  }
  return count;
}

std::vector<manifest::Descriptor> find_descriptors(const Bytes& file, std::string_view origin) {
  const std::string_view text = file.text();
  std::vector<manifest::Descriptor> found;
  std::set<std::string_view> digests;
  for (size_t at = 0, next = 0; (at = find_tag(text, next)) != std::string_view::npos;) {
    next = at + kTag.size();
    const std::optional<size_t> size = stated_size(text.substr(next));
    if (!size) continue;
    const std::string_view digest = text.substr(next + kSizeDigits + 1, kDigestDigits);
    const size_t start = at + kDescriptorHeaderBytes;
    if (start + *size > text.size() || text[start - 1] != ' ' || sha256(file.slice(start, *size)) != digest) {
      fail("{} is damaged: the descriptor at byte {} does not match its checksum\n  build or fetch it again",
           origin, at);
    }
    next = start + *size;
    if (!digests.insert(digest).second) continue;
    if (found.size() == kMaxPackagesInFile)
      fail("{} holds more than {} packages", origin, kMaxPackagesInFile);
    found.push_back(value::from_json<manifest::Descriptor>(text.substr(start, *size), origin));
  }
  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return std::tie(a.name, a.target) < std::tie(b.name, b.target);
  });
  return found;
}

std::vector<manifest::Descriptor> read_descriptors(const Bytes& file, std::string_view origin) {
  std::vector<manifest::Descriptor> found = find_descriptors(file, origin);
  std::set<std::pair<std::string, std::string>> members;
  for (const manifest::Descriptor& whole : found) {
    if (!whole.members) continue;
    for (const std::string& member : *whole.members) members.emplace(member, whole.target);
  }
  std::erase_if(found,
                [&](const auto& one) { return !one.members && members.contains({one.name, one.target}); });
  if (found.empty()) {
    refuse_other_kind(file.text(), origin, Wanted::Package);
    fail(
        "{} is not a package, nor a library or program with one linked in\n"
        "  `mlpack build` makes a package from a model",
        origin);
  }
  return found;
}

std::string descriptors_json(const std::vector<manifest::Descriptor>& descriptors) {
  manifest::Linked linked{.packages = descriptors};
  if (descriptors.size() == 1) linked.name = descriptors[0].name;
  for (const manifest::Descriptor& descriptor : descriptors) {
    linked.functions.insert(linked.functions.end(), descriptor.functions.begin(), descriptor.functions.end());
  }
  return value::to_json(linked);
}

}  // namespace mlpk
