#include "cli/registry/session.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include "formats/base/suggest.h"
#include "formats/oci/content.h"
#include "formats/oci/reference.h"

namespace mlpk::oci {
namespace {

constexpr int kMostRedirects = 10;
constexpr double kFirstWait = 0.25;
constexpr double kLongestWait = 60;
constexpr size_t kLongestReason = 300;

bool is_transient(int status) {
  return status == 408 || status == 429 || status == 500 || status == 502 || status == 503 || status == 504;
}

// The older statuses allow a change of method, so they mean nothing for a request that writes.
bool redirects(const Request& request, int status) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  return status == 307 || status == 308 || (reads && status >= 301 && status <= 303);
}

// A line break in a token would start another header.
std::string bearer(const std::string& token, std::string_view source) {
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    fail("{} gave no valid token", source);
  return "Bearer " + token;
}

// Ours comes first, so that a push gets one token for all of its steps.
std::vector<std::string> scopes_for(const std::string& asked, const std::string& own) {
  std::vector<std::string> scopes = {own};
  for (const std::string_view scope : split(asked, " ")) {
    if (!scope.empty() && !scope.starts_with(own.substr(0, own.rfind(':') + 1))) scopes.emplace_back(scope);
  }
  return scopes;
}

Request token_request(const Url& realm, const std::string& service, const std::vector<std::string>& scopes,
                      const std::string& refresh_token) {
  Request request = {.url = realm};
  if (refresh_token.empty()) {
    if (!service.empty()) add_field(request.url.query, "service", service);
    for (const std::string& scope : scopes) add_field(request.url.query, "scope", scope);
    return request;
  }
  const std::string all = joined(scopes, " ");
  std::string form = "grant_type=refresh_token&client_id=mlpack-aot";
  add_field(form, "refresh_token", refresh_token);
  add_field(form, "service", service);
  add_field(form, "scope", all);
  request.method = "POST";
  request.headers = {"Content-Type: application/x-www-form-urlencoded"};
  request.body = Bytes(form);
  request.body_is_secret = true;
  return request;
}

// It may be any JSON. Its strings are shown as they are, so that a secret among them can be found.
std::string detail_of(const value::Node& error) {
  std::string text;
  const std::function<void(const value::Node&)> add = [&](const value::Node& node) {
    if (node.kind == value::Node::Kind::String && !node.text.empty())
      text += (text.empty() ? ": " : " ") + node.text;
    std::ranges::for_each(node.items, add);
  };
  if (const value::Node* detail = error.find("detail")) add(*detail);
  return text;
}

// With chance in it, so that jobs that failed together do not come back together.
double wait_before(int retry, int64_t asked) {
  std::random_device entropy;
  const double backed_off = std::ldexp(kFirstWait, retry) * std::uniform_real_distribution(0.8, 1.2)(entropy);
  return std::min(std::max(backed_off, static_cast<double>(asked)), kLongestWait);
}

}  // namespace

Session::Session(std::string registry, std::string scope, SessionOptions options)
    : registry_(std::move(registry)),
      scope_(std::move(scope)),
      options_(std::move(options)),
      http_(options_.authorities, options_.timeout_seconds),
      base_(parse_url((options_.plain_http ? "http://" : "https://") +
                          (registry_ == kDockerHub ? std::string(kDockerHubApi) : registry_),
                      "the registry's address")) {}

void Session::set_scope(std::string scope) {
  scope_ = std::move(scope);
  authorization_.clear();
}

Url Session::url(const std::string& path) const {
  return {.origin = base_.origin, .host = base_.host, .path = path};
}

void Session::require_tls(const Url& url, std::string_view what) const {
  if (url.is_encrypted() || options_.plain_http) return;
  fail("{} is {}, which has no TLS\n  a registry behind a proxy must be told that its address is https", what,
       url.origin);
}

Url Session::location(const Response& response) const {
  const std::string what = "the Location that " + response.url.origin + " gave";
  const Url url = parse_url(response.header("location"), what, &response.url);
  require_tls(url, what);
  return url;
}

// `authorization` is for the first URL's origin. A chain that leaves it does not get it back by returning.
Response Session::follow(Request request, std::string authorization) {
  for (int count = 0; count <= kMostRedirects; ++count) {
    Response response = http_.exchange(request, authorization);
    if (!redirects(request, response.status)) return response;
    request.url = location(response);
    if (request.url.origin == response.url.origin) continue;
    if (request.body_is_secret)
      fail("{} redirects to {}, and credentials do not follow to another host", response.url.origin,
           request.url.origin);
    authorization.clear();
  }
  fail("{} redirects more than {} times", registry_, kMostRedirects);
}

Response Session::send(const Request& request) {
  Response response = follow(request, request.url.origin == base_.origin ? authorization_ : "");
  if (response.status != 401) return response;
  if (request.url.origin != base_.origin || response.url.origin != base_.origin) {
    fail(
        "{} leads to another host, and {} answered 401\n"
        "  credentials do not follow there; if that is the registry's own address, put it in the reference",
        base_.origin, response.url.origin);
  }
  // Either the first request, or a token has expired.
  const std::string fresh = answer(response);
  if (fresh.empty() || std::exchange(authorization_, fresh) == fresh) return response;
  return follow(request, authorization_);
}

const Credentials& Session::credentials() {
  if (!options_.credentials) options_.credentials = stored_credentials(registry_);
  return *options_.credentials;
}

// Empty where we have nothing to answer with.
std::string Session::answer(const Response& refusal) {
  const Credentials& login = credentials();
  bool takes_basic = false;
  for (const auto& [name, value] : refusal.headers) {
    if (name != "www-authenticate") continue;
    for (const Challenge& challenge : parse_challenges(value)) {
      if (challenge.scheme == "bearer")
        return login.bearer_token.empty() ? fetch_token(challenge) : bearer(login.bearer_token, login.source);
      takes_basic = takes_basic || challenge.scheme == "basic";
    }
  }
  return takes_basic && login.has_password() ? "Basic " + login.basic() : "";
}

std::string Session::fetch_token(Challenge challenge) {
  const std::string what = "the token server of " + registry_;
  const Url realm = parse_url(challenge.parameters["realm"], what, &base_);
  require_tls(realm, what);
  const Credentials& login = credentials();
  const Response response =
      follow(token_request(realm, challenge.parameters["service"],
                           scopes_for(challenge.parameters["scope"], scope_), login.refresh_token),
             login.refresh_token.empty() && login.has_password() ? "Basic " + login.basic() : "");
  expect_success(response, "get a token for " + registry_);

  TokenGrant grant;
  try {
    grant = value::from_json<TokenGrant>(response.body, what);
  } catch (const Error&) {
    fail("{} did not answer with a token in JSON", what);  // the parser's message would quote the answer
  }
  tokens_.push_back(grant.token.value_or("").empty() ? grant.access_token.value_or("") : *grant.token);
  return bearer(tokens_.back(), what);
}

// What the server gives as its reasons, without any secret that it repeats.
std::string Session::reasons(const Response& response) const {
  std::string text;
  try {
    const value::Node root = value::parse_json(response.body, "");
    const std::vector<RegistryError> errors = value::from_json<RegistryErrors>(response.body, "").errors;
    for (size_t i = 0; i < errors.size(); ++i) {
      text += (i == 0 ? "" : "; ") + (errors[i].message.empty() ? errors[i].code : errors[i].message);
      text += detail_of(root.find("errors")->items[i]);
    }
  } catch (const Error&) {
    return "";  // a proxy's page, or nothing
  }
  std::vector<std::string> secrets = tokens_;
  if (const std::optional<Credentials>& login = options_.credentials; login && !login->empty())
    secrets.insert(secrets.end(),
                   {login->basic(), login->refresh_token, login->bearer_token, login->password});
  for (const std::string& secret : secrets) {
    for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos;
         at += secret.size())
      text.replace(at, secret.size(), secret.size(), '*');
  }
  return text.empty() ? "" : " (" + printable(text.substr(0, kLongestReason)) + ")";
}

std::string Session::way_out(const Response& response) const {
  if (response.status == 400 && !response.url.is_encrypted() &&
      response.body.find("HTTPS") != std::string::npos)
    return "\n  it speaks TLS: leave out --plain-http";
  if (response.status != 401 && response.status != 403) return "";
  const std::optional<Credentials>& login = options_.credentials;
  if (login && !login->empty())
    return fmt::format("\n  see that the credentials from {} are valid, and allow {}", login->source, scope_);
  return fmt::format("\n  {}log in with docker login {}, or give --username and --password-stdin",
                     login ? login->source + " has no credentials for it: " : "", registry_);
}

void Session::expect_success(const Response& response, std::string_view action) const {
  if (response.succeeded()) return;
  const std::string message = fmt::format("cannot {}: {} answered {}{}{}", action, response.url.origin,
                                          response.status, reasons(response), way_out(response));
  if (is_transient(response.status)) throw TransientError(message, response.retry_after);
  throw Error(message);
}

void Session::retry(const std::function<void()>& attempt, const std::function<bool()>& advanced) const {
  for (int count = 0;; ++count) {
    try {
      return attempt();
    } catch (const TransientError& error) {
      if (advanced && advanced()) count = 0;
      if (count == options_.retries)
        fail("{}\n  gave up after {} {}", error.what(), count + 1, count == 0 ? "try" : "tries");
      const double seconds = wait_before(count, error.wait_seconds());
      if (options_.note) options_.note(fmt::format("{}; trying again in {:.1f} s", error.what(), seconds));
      std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
    }
  }
}

}  // namespace mlpk::oci
