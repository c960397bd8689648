// Requests to one registry: its challenges are answered, its redirects followed, and passing failures
// retried.
//
// Credentials go to the registry's own scheme, host and port, and to the token server that it names. They go
// nowhere else, whatever a redirect or an upload's Location says, and into no message.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/registry/challenge.h"
#include "cli/registry/credentials.h"
#include "cli/registry/http.h"
#include "formats/base/text.h"

namespace mlpk::oci {

struct SessionOptions {
  bool plain_http = false;
  std::string authorities;  // as for Http
  int timeout_seconds = 120;
  int retries = 5;
  std::optional<Credentials> credentials;  // in place of the stored ones, which are read only when asked for
  Notes note;                              // told of each retry
};

class Session {
 public:
  // `scope` is what to ask of a token server, such as "repository:a/b:pull".
  Session(std::string registry, std::string scope, SessionOptions options);

  void set_scope(std::string scope);

  Url url(const std::string& path) const;

  // Where a response points. Fails if that would leave TLS.
  Url location(const Response& response) const;

  // The last response of the exchange, which may be a refusal.
  Response send(const Request& request);

  // Fails unless the response is a success, saying that we cannot do `action`. Throws TransientError where
  // its status allows a retry.
  void expect_success(const Response& response, std::string_view action) const;

  // Calls `attempt` until it throws no TransientError, waiting twice as long each time. The count starts
  // again when `advanced` says that a failed attempt got further.
  void retry(const std::function<void()>& attempt, const std::function<bool()>& advanced = {}) const;

 private:
  Response follow(Request request, std::string authorization);
  void require_tls(const Url& url, std::string_view what) const;
  const Credentials& credentials();
  std::string answer(const Response& refusal);
  std::string fetch_token(Challenge challenge);
  std::string reasons(const Response& response) const;
  std::string way_out(const Response& response) const;

  std::string registry_;
  std::string scope_;
  SessionOptions options_;
  Http http_;
  Url base_;
  std::string authorization_;
  std::vector<std::string> tokens_;  // all that were granted, to keep them out of messages
};

}  // namespace mlpk::oci
