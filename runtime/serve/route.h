// Which of the protocol's calls a URL's path names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mlpk::serve {

enum class Endpoint : uint8_t { Server, Live, Ready, Index, Metrics, Model, ModelConfig, Infer };

struct Route {
  Endpoint endpoint;
  std::string_view method;  // the one that it takes
  std::optional<std::string> model;
  std::optional<std::string> version;
};

// `target` is as in the request line. Refuses an unknown path, with suggestions.
Route parse_route(std::string_view target);

}  // namespace mlpk::serve
