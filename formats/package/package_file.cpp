#include "formats/package/package_file.h"

#include <algorithm>
#include <map>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/package/manifest_checks.h"

namespace mlpk {
namespace {

constexpr std::string_view kWayOut =
    "\n  the package was damaged or changed after its build: get it or build it again";
constexpr size_t kDigestDigits = 64;

std::vector<Member> read_members(const Bytes& bytes, const std::string& origin) {
  if (!looks_like_archive(bytes)) {
    refuse_other_kind(bytes.text(), origin, Wanted::Package);
    fail("{} is not a package\n  expected an uncompressed tar, as mlpack build writes it", origin);
  }
  std::vector<Member> members = read_archive(bytes, origin);
  if (members.size() < 2 || members[0].path != kManifestPath || members[1].path != kManifestDigestPath) {
    fail("{} is not a package\n  expected {} and {} as its first two members", origin, kManifestPath,
         kManifestDigestPath);
  }
  manifest::check_size(members[0].content.size(), origin);
  return members;
}

// The digest may also stand alone.
bool matches(const Bytes& manifest, std::string_view recorded) {
  const std::string line = manifest_digest_line(manifest);
  const std::string digest = line.substr(0, kDigestDigits);
  return recorded == line || recorded == digest || recorded == digest + "\n";
}

// A signature that another program has appended comes without a digest.
void refuse_damaged_signature(const Member& signature, std::string_view origin) {
  if (signature.content.size() != kSignatureBytes) {
    fail("{}: {} has {} bytes, but an Ed25519 signature has {}{}", origin, kSignaturePath,
         signature.content.size(), kSignatureBytes, kWayOut);
  }
  if (!signature.sha256.empty() && signature.sha256 != sha256(signature.content))
    fail("{}: the signature does not match the digest in the header of {}{}", origin, kSignaturePath,
         kWayOut);
}

}  // namespace

std::string manifest_digest_line(const Bytes& manifest) {
  return fmt::format("{}  {}\n", sha256(manifest), kManifestPath);
}

std::string rest_digest_path(const manifest::Weights& weights) {
  return weights.path + std::string(kRestDigestEnding);
}

std::string rest_digest(const Chunks& library, const manifest::Weights& weights) {
  const auto start = static_cast<size_t>(weights.member_offset);
  const size_t end = start + static_cast<size_t>(weights.size);
  Chunks rest;
  size_t position = 0;
  for (const Bytes& chunk : library) {
    const auto within = [&](size_t place) {
      return std::clamp(place, position, position + chunk.size()) - position;
    };
    rest.push_back(chunk.slice(0, within(start)));
    rest.push_back(chunk.slice(within(end), chunk.size() - within(end)));
    position += chunk.size();
  }
  return sha256(rest) + "\n";
}

PackageFile::PackageFile(const Bytes& bytes, std::string origin, std::span<const PublicKey> keys)
    : origin_(std::move(origin)), members_(read_members(bytes, origin_)) {
  // A copy, so that a write into the mapped file cannot come between checking the manifest and reading it.
  members_[0].content = Bytes(std::string(manifest_text()));
  if (!matches(members_[0].content, members_[1].content.text())) {
    fail("{}: {} does not have the digest in {}{}", origin_, kManifestPath, kManifestDigestPath, kWayOut);
  }
  for (size_t i = 0; i < members_.size(); ++i) positions_[members_[i].path] = i;
  if (is_signed()) refuse_damaged_signature(members_.back(), origin_);
  if (!keys.empty()) check_signature(keys);
  manifest_ = manifest::parse(manifest_text(), fmt::format("{}: {}", origin_, kManifestPath));
  check_members();
  for (const manifest::Target& target : manifest_.targets) weights(target);
}

void PackageFile::check_signature(std::span<const PublicKey> keys) {
  if (!is_signed()) {
    fail(
        "{} is not signed, and a key was given\n  its maker signs it with: mlpack sign PACKAGE --key KEY.pem",
        origin_);
  }
  const std::string_view signature = members_.back().content.text();
  if (const PublicKey* key = find_signer(keys, manifest_text(), signature)) {
    signer_ = *key;
    return;
  }
  fail(
      "{}: the signature does not match the key {}\n"
      "  another key signed it, or it was changed after it was signed",
      origin_, joined(keys, " or ", fingerprint));
}

void PackageFile::check_members() const {
  std::map<std::string_view, int64_t> listed;
  for (const auto& file : manifest_.files) listed[file->path] = file->size;

  const size_t end = members_.size() - (is_signed() ? 1 : 0);
  for (size_t i = 2; i < end; ++i) {
    const Member& member = members_[i];
    const auto entry = listed.extract(member.path);
    if (!entry)
      fail("{} has a member {} that its manifest does not list{}", origin_, quote(member.path), kWayOut);
    if (std::cmp_not_equal(entry.mapped(), member.content.size())) {
      fail("{}: {} has {} bytes, but the manifest says {}{}", origin_, quote(member.path),
           member.content.size(), entry.mapped(), kWayOut);
    }
  }
  if (!listed.empty()) {
    fail("{} is missing the member {}, which its manifest lists{}", origin_, quote(listed.begin()->first),
         kWayOut);
  }
}

bool PackageFile::has_its_digest(const manifest::File& file, bool trust_weights) const {
  const Bytes& content = member(file.path).content;
  for (const manifest::Target& target : manifest_.targets) {
    if (!trust_weights || target.weights.path != file.path) continue;
    // Without that member, only the digest of the whole covers the rest.
    const std::string path = rest_digest_path(target.weights);
    if (positions_.contains(path))
      return rest_digest({content}, target.weights) == member(path).content.text();
  }
  return sha256(content) == file.sha256;
}

void PackageFile::check_digests(bool trust_weights) const {
  std::string differing;
  for (const auto& file : manifest_.files) {
    if (!has_its_digest(*file, trust_weights))
      differing += (differing.empty() ? "" : ", ") + quote(file->path);
  }
  if (!differing.empty()) {
    fail("{}: the SHA-256 digest of {} does not match the manifest{}", origin_, differing, kWayOut);
  }
}

const Member& PackageFile::member(std::string_view path) const {
  const auto found = positions_.find(path);
  if (found == positions_.end()) fail("{} has no member {}", origin_, quote(path));
  return members_[found->second];
}

Bytes PackageFile::weights(const manifest::Target& target) const {
  const Bytes& library = member(target.weights.path).content;
  const auto offset = static_cast<size_t>(target.weights.member_offset);
  const auto size = static_cast<size_t>(target.weights.size);
  if (offset > library.size() || size > library.size() - offset) {
    fail("{}: the manifest puts the weights outside {}{}", origin_, quote(target.weights.path), kWayOut);
  }
  return library.slice(offset, size);
}

}  // namespace mlpk
