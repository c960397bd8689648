#include "cli/registry/repository.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace mlpk::oci {
namespace {

// A download that got this much further is worth more retries.
constexpr size_t kHeadway = size_t{1} << 20;
constexpr std::string_view kAltered = "\n  it was damaged or changed, in the registry or on the way";

// Images and indexes are accepted so that the message can say what was found. A registry would answer 404.
std::string accepted_manifests() {
  return fmt::format(
      "Accept: {}, {}, application/vnd.docker.distribution.manifest.v2+json, "
      "application/vnd.docker.distribution.manifest.list.v2+json",
      kManifestType, kIndexType);
}

// Any web server answers 404, but only a registry does so in this form.
bool says_not_found(const Response& response) {
  if (response.status != 404) return false;
  try {
    return !value::from_json<RegistryErrors>(response.body, "").errors.empty();
  } catch (const Error&) {
    return false;
  }
}

bool denies(const Response& response) { return response.status == 401 || response.status == 403; }

std::string scope_for(const Reference& reference, Access access) {
  return fmt::format("repository:{}:{}", reference.repository, access == Access::Push ? "pull,push" : "pull");
}

void check_reported_digest(const Response& response, const std::string& digest, std::string_view what) {
  const std::string reported = response.header("docker-content-digest");
  if (is_digest(reported) && reported != digest)
    fail("{} has the digest {}, but the registry says {}{}", what, digest, reported, kAltered);
}

// Where in the blob the body starts. A server may ignore Range, and send all.
size_t start_of(const Response& response, size_t wanted) {
  if (response.status != 206) return 0;
  const std::string range = response.header("content-range");
  size_t start = 0;
  if (!range.starts_with("bytes ") ||
      std::from_chars(range.data() + 6, range.data() + range.size(), start).ec != std::errc() ||
      start > wanted) {
    fail("{} sent another part of a blob than the one from byte {}", response.url.origin, wanted);
  }
  return start;
}

}  // namespace

Repository::Repository(Reference reference, Access access, SessionOptions options)
    : reference_(std::move(reference)),
      session_(reference_.registry, scope_for(reference_, access), std::move(options)) {}

Url Repository::url(std::string_view kind, std::string_view name) const {
  return session_.url(fmt::format("/v2/{}/{}/{}", reference_.repository, kind, name));
}

// A failed upload starts afresh, with the question, since it may have arrived and only its answer been lost.
bool Repository::push_blob(const Blob& blob, const BlobProgress& progress) {
  const std::string& digest = blob.descriptor.digest;
  const std::string action = "push to " + reference_.text();
  bool sent = false;
  session_.retry([&] {
    // An answer to HEAD has no reasons. If the registry has one to refuse us, it gives it at the next step.
    const Response present = session_.send({.method = "HEAD", .url = url("blobs", digest)});
    if (present.succeeded()) return;
    if (present.status == 429 || present.status >= 500) session_.expect_success(present, action);

    const Response started = session_.send({.method = "POST", .url = url("blobs", "uploads/")});
    session_.expect_success(started, action);
    Request upload = {.method = "PUT",
                      .url = session_.location(started),
                      .headers = {"Content-Type: application/octet-stream"},
                      .body = join(blob.content),
                      .sent = progress};
    add_field(upload.url.query, "digest", digest);
    sent = true;
    const Response stored = session_.send(upload);
    session_.expect_success(stored, action);
    check_reported_digest(stored, digest, "a blob that was pushed");
  });
  return sent;
}

bool Repository::push_manifest(const Blob& manifest, bool may_be_refused) {
  bool is_refused = false;
  const Request request = {
      .method = "PUT",
      .url = url("manifests", reference_.tag.empty() ? reference_.version() : reference_.tag),
      .headers = {"Content-Type: " + manifest.descriptor.mediaType},
      .body = join(manifest.content)};
  session_.retry([&] {
    const Response stored = session_.send(request);
    is_refused = may_be_refused &&
                 (stored.status == 415 ||
                  (stored.status == 400 && stored.body.find("MANIFEST_INVALID") != std::string::npos));
    if (is_refused) return;
    session_.expect_success(stored, "push the manifest of " + reference_.text());
    check_reported_digest(stored, manifest.descriptor.digest, "the manifest that was pushed");
  });
  return !is_refused;
}

// An upload is begun and dropped.
bool Repository::may_push() {
  session_.set_scope(scope_for(reference_, Access::Push));
  const Response started = session_.send({.method = "POST", .url = url("blobs", "uploads/")});
  if (started.succeeded()) session_.send({.method = "DELETE", .url = session_.location(started)});
  return started.succeeded();
}

std::optional<std::string> Repository::pull_manifest(bool may_be_new) {
  const Request request = {.url = url("manifests", reference_.version()), .headers = {accepted_manifests()}};
  Response response;
  session_.retry([&] {
    response = session_.send(request);
    if (may_be_new && denies(response) && may_push()) {
      response = session_.send(request);
      if (denies(response)) return;
    }
    if (!says_not_found(response)) session_.expect_success(response, "pull " + reference_.text());
  });
  if (!response.succeeded()) return std::nullopt;

  const std::string what = "the manifest of " + reference_.text();
  const std::string digest = digest_of({Bytes(response.body)});
  if (!reference_.digest.empty() && digest != reference_.digest)
    fail("{} has the digest {}{}", what, digest, kAltered);
  check_reported_digest(response, digest, what);
  return std::move(response.body);
}

void Repository::pull_rest(const ContentDescriptor& blob, Spool& into, const BlobProgress& progress) {
  const auto size = static_cast<size_t>(blob.size);
  const size_t held = into.size();
  std::optional<size_t> repeated;  // how many of the bytes to come are held already
  Request request = {.url = url("blobs", blob.digest)};
  if (held > 0) request.headers = {fmt::format("Range: bytes={}-", held)};
  request.receive = [&](const Response& head, std::span<const std::byte> piece) {
    if (!repeated) repeated = held - start_of(head, held);
    const size_t skipped = std::min(*repeated, piece.size());
    *repeated -= skipped;
    if (piece.size() - skipped > size - into.size())
      fail("the layer of {} has more than the {} bytes that its manifest gives{}", reference_.text(), size,
           kAltered);
    into.write(piece.subspan(skipped));
    progress(static_cast<int64_t>(into.size()));
  };
  const Response response = session_.send(request);
  // 416: the registry's copy ends where ours does.
  if (response.status != 416) session_.expect_success(response, "pull the layer of " + reference_.text());
  if (into.size() == size) return;

  const std::string message =
      fmt::format("the layer of {} ends after {} of its {} bytes", reference_.text(), into.size(), size);
  if (into.size() > held) throw TransientError(message);
  fail("{}{}", message, kAltered);
}

void Repository::pull_blob(const ContentDescriptor& blob, Spool& into, const BlobProgress& progress) {
  size_t before = 0;
  session_.retry(
      [&] {
        before = into.size();
        if (std::cmp_less(before, blob.size)) pull_rest(blob, into, progress);
      },
      [&] { return into.size() - before >= kHeadway; });
  if (const std::string digest = digest_of({into.bytes()}); digest != blob.digest)
    fail("the layer of {} has the digest {}, but its manifest gives {}{}", reference_.text(), digest,
         blob.digest, kAltered);
}

}  // namespace mlpk::oci
