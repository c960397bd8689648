#include "runtime/serve/reply.h"

#include "formats/value/json.h"

namespace mlpk::serve {

std::string json_string(std::string text) {
  return value::print_json({.kind = value::Node::Kind::String, .text = std::move(text)},
                           value::JsonStyle::Compact);
}

Reply error_reply(Status status, const std::string& message) {
  Reply reply = {status, "{\"error\":" + json_string(message) + "}"};
  if (status == Status::Unavailable) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

}  // namespace mlpk::serve
