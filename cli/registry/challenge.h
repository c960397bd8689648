// The WWW-Authenticate header.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk::oci {

// The scheme and the parameters' names are in lower case.
struct Challenge {
  std::string scheme;
  std::map<std::string, std::string> parameters;
};

// `Bearer realm="https://host/token",scope="a:b:pull,push", Basic realm=x` has two. What makes no sense is
// skipped.
std::vector<Challenge> parse_challenges(std::string_view header);

}  // namespace mlpk::oci
