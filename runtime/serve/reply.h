// An answer to an HTTP request, and the exception that becomes one.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "formats/base/error.h"

namespace mlpk::serve {

enum class Status : uint16_t {
  Ok = 200,
  BadRequest = 400,
  NotFound = 404,
  WrongMethod = 405,
  Conflict = 409,
  BodyTooLarge = 413,
  UnknownEncoding = 415,
  HeadersTooLarge = 431,
  Internal = 500,
  Unavailable = 503,
  TimedOut = 504,
};

struct Reply {
  Status status = Status::Ok;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
};

// {"error": message}
Reply error_reply(Status status, const std::string& message);

// Text as a JSON string, with its quotes.
std::string json_string(std::string text);

// A plain Error is answered as a BadRequest.
class Refusal : public Error {
 public:
  Refusal(Status status, const std::string& message) : Error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

template <class... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> format, Args&&... arguments) {
  throw Refusal(status, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

}  // namespace mlpk::serve
