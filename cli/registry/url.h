// URLs, taken apart by the parser that will fetch them, so that both agree on the host.
#pragma once

#include <string>
#include <string_view>

namespace mlpk::oci {

struct Url {
  std::string origin;  // "https://host:443", in lower case and always with the port
  std::string host;
  std::string path;
  std::string query;  // may hold a signed grant, so no message shows it

  std::string text() const { return origin + path + (query.empty() ? "" : "?" + query); }
  bool is_encrypted() const { return origin.starts_with("https:"); }
  bool is_loopback() const;
};

// `text` may be relative to `base`. A user and a password in it are dropped. Fails, naming `what` and not the
// text, unless it is an HTTP or HTTPS URL.
Url parse_url(const std::string& text, std::string_view what, const Url* base = nullptr);

// Appends NAME=VALUE to a query or a form.
void add_field(std::string& fields, std::string_view name, std::string_view value);

}  // namespace mlpk::oci
