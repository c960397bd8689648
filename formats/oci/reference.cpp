#include "formats/oci/reference.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/oci/content.h"

namespace mlpk::oci {
namespace {

constexpr size_t kLongestName = 255;
constexpr size_t kLongestTag = 128;
constexpr std::string_view kLowerCaseAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::string_view kForm = "\n  the form is HOST[:PORT]/REPOSITORY[:TAG][@sha256:DIGITS]";
constexpr size_t kNone = std::string_view::npos;

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return kLowerCaseAndDigits.find(c) != kNone || punctuation.find(c) != kNone;
  });
}

bool is_registry(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != kNone && !text.ends_with(']')) {
    if (parse_all<uint16_t>(text.substr(colon + 1)).value_or(0) == 0) return false;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) return is_made_of(text.substr(1, text.size() - 2), ":.");
  return is_made_of(text, ".-_") && text.find("..") == kNone && !text.starts_with('.');
}

// Runs of lower-case letters and digits, joined by one slash or dot, one or two underscores, or hyphens.
bool is_repository(std::string_view text) {
  while (true) {
    const size_t start = text.find_first_not_of(kLowerCaseAndDigits);
    if (start == kNone) return !text.empty();
    const size_t end = text.find_first_of(kLowerCaseAndDigits, start);
    if (start == 0 || end == kNone) return false;
    const std::string_view joint = text.substr(start, end - start);
    if (joint != "/" && joint != "." && joint != "_" && joint != "__" &&
        joint.find_first_not_of('-') != kNone)
      return false;
    text.remove_prefix(end);
  }
}

bool is_tag(std::string_view text) {
  return is_made_of(lower_case(text), "._-") && text.size() <= kLongestTag && text[0] != '.' &&
         text[0] != '-';
}

}  // namespace

std::string Reference::version() const {
  if (!digest.empty()) return digest;
  return tag.empty() ? "latest" : tag;
}

std::string Reference::text() const {
  return (registry.empty() ? "" : registry + "/") + repository + (tag.empty() ? "" : ":" + tag) +
         (digest.empty() ? "" : "@" + digest);
}

Reference with_docker_hub(Reference reference) {
  constexpr auto kNames = std::to_array<std::string_view>({"", kDockerHub, "index.docker.io", kDockerHubApi});
  if (!contains(kNames, reference.registry)) return reference;
  reference.registry = kDockerHub;
  if (reference.repository.find('/') == kNone) reference.repository.insert(0, "library/");
  return reference;
}

Reference parse_reference(std::string_view text) {
  if (const size_t at = text.find('@'); at != kNone && text.find('/', at) != kNone)
    fail("a reference cannot hold a user or a password\n  store those with docker login{}", kForm);
  std::string_view rest = text;
  if (rest.starts_with("oci://")) rest.remove_prefix(6);
  if (rest.find("://") != kNone) {
    fail("{} is a URL, but a reference is expected\n  leave out {}{}", quote(text),
         printable(rest.substr(0, rest.find("://") + 3)), kForm);
  }

  Reference reference;
  if (const size_t at = rest.find('@'); at != kNone) {
    reference.digest = rest.substr(at + 1);
    if (!is_digest(reference.digest))
      fail("a digest is sha256: and 64 lower-case hexadecimal digits, but @ is followed by {}",
           quote(reference.digest));
    rest = rest.substr(0, at);
  }
  if (const size_t colon = rest.rfind(':'); colon != kNone && rest.find('/', colon) == kNone) {
    reference.tag = rest.substr(colon + 1);
    if (!is_tag(reference.tag)) {
      fail(
          "{} is not a tag\n  a tag has up to {} letters, digits, '_', '.' and '-', and starts with neither "
          "of the last two",
          quote(reference.tag), kLongestTag);
    }
    rest = rest.substr(0, colon);
  }
  if (rest.size() > kLongestName)
    fail("a reference's name may have {} characters, but has {}", kLongestName, rest.size());

  const std::string first = lower_case(rest.substr(0, rest.find('/')));
  if (first.size() < rest.size() && (first.find_first_of(".:") != kNone || first == "localhost")) {
    if (!is_registry(first)) fail("{} is not a host, or a host and a port{}", quote(first), kForm);
    reference.registry = first;
    rest.remove_prefix(first.size() + 1);
  }
  if (!is_repository(rest)) {
    fail(
        "{} is not a repository's name\n  one has lower-case letters and digits, joined by '/', '.', '_' or "
        "'-'{}",
        quote(rest), kForm);
  }
  reference.repository = rest;
  return reference;
}

}  // namespace mlpk::oci
