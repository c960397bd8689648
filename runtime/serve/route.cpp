#include "runtime/serve/route.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "formats/base/suggest.h"
#include "runtime/serve/reply.h"

namespace mlpk::serve {
namespace {

struct Pattern {
  std::string_view method;
  std::string_view path;
  Endpoint endpoint;
};

constexpr std::array<Pattern, 9> kPatterns = {{
    {"POST", "/v2/models/MODEL/infer", Endpoint::Infer},
    {"GET", "/v2/models/MODEL", Endpoint::Model},
    {"GET", "/v2/models/MODEL/config", Endpoint::ModelConfig},
    {"GET", "/v2/models/MODEL/ready", Endpoint::Ready},
    {"POST", "/v2/repository/index", Endpoint::Index},
    {"GET", "/v2/health/live", Endpoint::Live},
    {"GET", "/v2/health/ready", Endpoint::Ready},
    {"GET", "/v2", Endpoint::Server},
    {"GET", "/metrics", Endpoint::Metrics},
}};

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

// If `rest` starts with `prefix`, removes that and the segment after it, and gives the segment.
std::optional<std::string> take_segment(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return std::nullopt;
  rest.remove_prefix(prefix.size());
  const std::string_view segment = rest.substr(0, rest.find('/'));
  rest.remove_prefix(segment.size());
  return percent_decoded(segment);
}

}  // namespace

Route parse_route(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  std::string_view rest = path;
  const std::optional<std::string> model = take_segment(rest, "/v2/models/");
  const std::optional<std::string> version = model ? take_segment(rest, "/versions/") : std::nullopt;
  const std::string general = (model ? "/v2/models/MODEL" : "") + std::string(rest);

  const auto* const found = std::ranges::find(kPatterns, general, &Pattern::path);
  if (found != kPatterns.end()) return {found->endpoint, found->method, model, version};
  std::vector<std::string> paths;
  std::vector<std::string> shown;
  for (const Pattern& pattern : kPatterns) {
    paths.emplace_back(pattern.path);
    shown.push_back(fmt::format("{} {}", pattern.method, pattern.path));
  }
  refuse(Status::NotFound, "there is nothing at {}{}", quote(path),
         suggest_and_list(general, paths, "paths", shown));
}

}  // namespace mlpk::serve
