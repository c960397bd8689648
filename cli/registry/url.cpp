#include "cli/registry/url.h"

#include <cctype>
#include <memory>

#include "cli/registry/curl.h"
#include "formats/base/error.h"
#include "formats/base/text.h"

namespace mlpk::oci {

bool Url::is_loopback() const {
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

Url parse_url(const std::string& text, std::string_view what, const Url* base) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl().url(), curl().url_cleanup);
  if (!url) throw std::bad_alloc();
  const auto set = [&](const std::string& to) {
    if (to.empty() || curl().url_set(url.get(), CURLUPART_URL, to.c_str(), 0) != CURLUE_OK)
      fail("{} is not a valid URL", what);
  };
  const auto get = [&](CURLUPart part) {
    char* value = nullptr;
    curl().url_get(url.get(), part, &value, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(value, curl().free);
    return std::string(value != nullptr ? value : "");
  };
  if (base != nullptr) set(base->text());
  set(text);

  const std::string scheme = lower_case(get(CURLUPART_SCHEME));
  if (scheme != "http" && scheme != "https") fail("{} is not an HTTP or HTTPS URL", what);
  const std::string host = lower_case(get(CURLUPART_HOST));
  return {.origin = fmt::format("{}://{}:{}", scheme, host, get(CURLUPART_PORT)),
          .host = host,
          .path = get(CURLUPART_PATH),
          .query = get(CURLUPART_QUERY)};
}

void add_field(std::string& fields, std::string_view name, std::string_view value) {
  fields += fmt::format("{}{}=", fields.empty() ? "" : "&", name);
  for (const unsigned char c : value) {
    const bool is_plain = std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
    fields += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
}

}  // namespace mlpk::oci
