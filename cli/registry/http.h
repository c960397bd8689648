// One HTTP exchange. Nothing here follows a redirect, answers a challenge or tries again.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/registry/url.h"
#include "formats/base/error.h"
#include "formats/base/file.h"

namespace mlpk::oci {

// The most that is held in memory of an answer: what registries allow a manifest.
inline constexpr size_t kLargestDocument = size_t{4} << 20;

// A failure that may pass.
class TransientError : public Error {
 public:
  explicit TransientError(const std::string& message, int64_t wait_seconds = 0)
      : Error(message), wait_seconds_(wait_seconds) {}
  int64_t wait_seconds() const { return wait_seconds_; }  // what the server asked for

 private:
  int64_t wait_seconds_;
};

struct Response {
  Url url;
  int status = 0;
  std::multimap<std::string, std::string> headers;  // by their names in lower case
  std::string body;
  int64_t retry_after = 0;  // seconds

  bool succeeded() const { return status / 100 == 2; }
  std::string header(const std::string& name) const;  // empty if there is none
};

struct Request {
  std::string method = "GET";  // or HEAD, POST, PUT
  Url url;
  std::vector<std::string> headers;
  Bytes body;
  bool body_is_secret = false;

  // If set, takes the body of a success piece by piece. It may throw.
  std::function<void(const Response& head, std::span<const std::byte> piece)> receive;
  std::function<void(int64_t bytes)> sent;
};

// Keeps connections open between requests.
class Http {
 public:
  // `authorities` is the PEM text of certificates to trust besides the system's, and may be empty. An
  // exchange is given up after `timeout_seconds` without a byte.
  Http(std::string authorities, int timeout_seconds);

  // Any status is an answer. Without one this throws TransientError or Error.
  Response exchange(const Request& request, const std::string& authorization);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
  std::string authorities_;
  int timeout_seconds_;
};

}  // namespace mlpk::oci
