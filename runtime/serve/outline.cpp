#include "runtime/serve/outline.h"

#include <algorithm>
#include <cstdint>

#include "runtime/serve/reply.h"

namespace mlpk::serve {
namespace {

// Just past the string that opens at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// The comma or the bracket that follows the value at `at`.
size_t end_of_value(std::string_view text, size_t at) {
  for (int64_t depth = 0; at < text.size();) {
    const char c = text[at];
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && --depth < 0) break;
    if (c == ',' && depth == 0) break;
    at = c == '"' ? end_of_string(text, at) : at + 1;
  }
  return at;
}

}  // namespace

Outline outline_of(std::string_view request) {
  enum Depth : uint8_t { kRequest = 1, kInputs = 2, kInput = 3 };
  Outline outline;
  int64_t depth = 0;
  std::string_view last_string;
  bool in_inputs = false;
  size_t input = 0;
  for (size_t at = 0; at < request.size();) {
    const char c = request[at];
    const size_t end = c == '"' ? end_of_string(request, at) : at + 1;
    const std::string_view token = request.substr(at, end - at);
    if (outline.json.size() + token.size() > kMaxOutlineBytes) {
      refuse(Status::BodyTooLarge,
             "the request has more than {} bytes of JSON apart from the \"data\" of its \"inputs\"\n"
             "  where bytes follow the JSON, give its length in the header Inference-Header-Content-Length",
             kMaxOutlineBytes);
    }
    outline.json += token;
    at = end;

    if (c == '"') last_string = token;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (c == ':' && depth == kRequest) in_inputs = last_string == "\"inputs\"";
    if (c == ',' && depth == kInputs && in_inputs) ++input;
    if (c == ':' && depth == kInput && in_inputs && last_string == "\"data\"") {
      at = end_of_value(request, end);
      outline.data[input] = request.substr(end, at - end);
      outline.json += "null";
    }
  }
  return outline;
}

}  // namespace mlpk::serve
