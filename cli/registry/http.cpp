#include "cli/registry/http.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <exception>

#include "cli/registry/curl.h"
#include "formats/base/text.h"

namespace mlpk::oci {
namespace {

constexpr size_t kMostHeaders = 1000;
constexpr long kBufferBytes = 512L * 1024;

// What libcurl's callbacks share.
struct Transfer {
  const Request& request;
  std::chrono::seconds patience;
  Response response;
  size_t position = 0;  // in the request's body
  size_t header_lines = 0;
  curl_off_t moved = 0;
  std::chrono::steady_clock::time_point last_move = std::chrono::steady_clock::now();
  bool body_was_cut = false;
  std::exception_ptr failure;
};

// Exceptions cannot pass through libcurl. Gives false after one.
template <class Work>
bool guarded(void* context, Work work) noexcept {
  Transfer& transfer = *static_cast<Transfer*>(context);
  try {
    work(transfer);
    return !transfer.body_was_cut;
  } catch (...) {
    transfer.failure = std::current_exception();
    return false;
  }
}

size_t take_header(char* data, size_t /*one*/, size_t size, void* context) {
  const auto take = [line = std::string_view(data, size)](Transfer& transfer) {
    Response& response = transfer.response;
    if (++transfer.header_lines > kMostHeaders)
      fail("{} sent over {} lines of headers", response.url.origin, kMostHeaders);
    if (line.starts_with("HTTP/")) {
      // An interim answer may have come before.
      response.headers.clear();
      const std::string_view status = line.substr(line.find(' ') + 1);
      std::from_chars(status.data(), status.data() + status.size(), response.status);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers.emplace(lower_case(line.substr(0, colon)), trimmed(line.substr(colon + 1)));
    }
  };
  return guarded(context, take) ? size : 0;
}

size_t take_body(char* data, size_t /*one*/, size_t size, void* context) {
  const auto take = [&](Transfer& transfer) {
    Response& response = transfer.response;
    if (response.succeeded() && transfer.request.receive) {
      transfer.request.receive(response, std::as_bytes(std::span(data, size)));
    } else if (size <= kLargestDocument - response.body.size()) {
      response.body.append(data, size);
    } else if (response.succeeded()) {
      fail("{} sent a document of over {} bytes", response.url.origin, kLargestDocument);
    } else {
      transfer.body_was_cut = true;
    }
  };
  return guarded(context, take) ? size : 0;
}

size_t give_body(char* data, size_t /*one*/, size_t room, void* context) {
  size_t count = 0;
  const auto give = [&](Transfer& transfer) {
    count = transfer.request.body.text().copy(data, room, transfer.position);
    transfer.position += count;
    if (transfer.request.sent) transfer.request.sent(static_cast<int64_t>(transfer.position));
  };
  return guarded(context, give) ? count : CURL_READFUNC_ABORT;
}

// libcurl starts again by itself when a connection that it kept has been closed.
int seek_body(void* context, curl_off_t offset, int /*from_start*/) {
  static_cast<Transfer*>(context)->position = static_cast<size_t>(offset);
  return CURL_SEEKFUNC_OK;
}

// libcurl's own limit is on an average speed, which hides a stall for several seconds.
int watch(void* context, curl_off_t /*to_get*/, curl_off_t got, curl_off_t /*to_send*/, curl_off_t sent) {
  const auto check = [&](Transfer& transfer) {
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(transfer.moved, got + sent) != got + sent) transfer.last_move = now;
    if (now - transfer.last_move <= transfer.patience) return;
    throw TransientError(
        fmt::format("{} was silent for {} s", transfer.response.url.origin, transfer.patience.count()));
  };
  return guarded(context, check) ? 0 : 1;
}

[[noreturn]] void fail_to_reach(const Url& url, CURLcode code, std::string_view detail) {
  // The detail may quote a proxy's URL with its password.
  if (detail.empty() || detail.find('@') != std::string_view::npos) detail = curl().easy_strerror(code);
  const std::string message = fmt::format("no complete answer from {}: {}", url.origin, trimmed(detail));
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
      fail(
          "the certificate of {} is not trusted: {}\n  for an authority of your own, give its certificate "
          "with --ca-file",
          url.origin, detail);
    case CURLE_SSL_CACERT_BADFILE: fail("the authorities' certificates cannot be read: {}", detail);
    case CURLE_SSL_CONNECT_ERROR:
      if (detail.find("wrong version number") != std::string_view::npos)
        fail("{} does not speak TLS\n  for a registry without it, give --plain-http", url.origin);
      [[fallthrough]];
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR: throw TransientError(message);
    default: throw Error(message);
  }
}

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList header_list(std::vector<std::string> lines, const std::string& authorization) {
  if (!authorization.empty()) lines.push_back("Authorization: " + authorization);
  HeaderList list(nullptr, curl().slist_free_all);
  for (const std::string& line : lines) {
    curl_slist* head = curl().slist_append(list.get(), line.c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (!list) list.reset(head);
  }
  return list;
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Http::Http(std::string authorities, int timeout_seconds)
    : handle_(curl().easy_init(), curl().easy_cleanup),
      authorities_(std::move(authorities)),
      timeout_seconds_(timeout_seconds) {
  if (handle_ == nullptr) throw std::bad_alloc();
  // Ours replace the system's bundle, which is still needed where a registry keeps its blobs elsewhere.
  const char* bundle = nullptr;
  if (!authorities_.empty() && curl().easy_getinfo(handle_.get(), CURLINFO_CAINFO, &bundle) == CURLE_OK &&
      bundle != nullptr && access(bundle, R_OK) == 0) {
    authorities_.append("\n").append(map_file(bundle).text());
  }
}

Response Http::exchange(const Request& request, const std::string& authorization) {
  const auto set = [&](CURLoption option, auto value) {
    const CURLcode code = curl().easy_setopt(handle_.get(), option, value);
    if (code != CURLE_OK)
      fail("libcurl refuses an option: {}\n  install a newer libcurl", curl().easy_strerror(code));
  };
  Transfer transfer = {
      .request = request, .patience = std::chrono::seconds(timeout_seconds_), .response = {request.url}};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const HeaderList headers = header_list(request.headers, authorization);
  // Afterwards the handle must not point at anything here.
  const std::unique_ptr<CURL, decltype(&curl_easy_reset)> reset(handle_.get(), curl().easy_reset);

  set(CURLOPT_URL, request.url.text().c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "mlpack-aot");
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_BUFFERSIZE, kBufferBytes);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(timeout_seconds_));
  // TLS does not cover a proxy's answer to CONNECT, so that must not pass for the registry's.
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (request.url.is_loopback()) set(CURLOPT_NOPROXY, "*");
  curl_blob authorities = {authorities_.data(), authorities_.size(), CURL_BLOB_NOCOPY};
  if (!authorities_.empty()) set(CURLOPT_CAINFO_BLOB, &authorities);

  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_READFUNCTION, give_body);
  set(CURLOPT_SEEKFUNCTION, seek_body);
  set(CURLOPT_XFERINFOFUNCTION, watch);
  set(CURLOPT_NOPROGRESS, 0L);
  for (const CURLoption option :
       {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA, CURLOPT_XFERINFODATA}) {
    set(option, &transfer);
  }
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }

  const CURLcode code = curl().easy_perform(handle_.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  // A server that refuses an upload may hang up while it is being sent, and has still answered.
  if (code != CURLE_OK && transfer.response.status < 300) fail_to_reach(request.url, code, detail.data());
  curl_off_t retry_after = 0;
  curl().easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &retry_after);
  transfer.response.retry_after = retry_after;
  return std::move(transfer.response);
}

}  // namespace mlpk::oci
