// A package as a file: an archive whose members agree with its manifest. Nothing here runs its code.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/package/archive.h"
#include "formats/package/manifest.h"
#include "formats/package/signature.h"

namespace mlpk {

inline constexpr std::string_view kManifestPath = "manifest.json";
inline constexpr std::string_view kManifestDigestPath = "manifest.sha256";
inline constexpr std::string_view kSignaturePath = "manifest.sig";
inline constexpr std::string_view kRestDigestEnding = ".rest.sha256";

// The content of manifest.sha256, in the form that `sha256sum -c` reads.
std::string manifest_digest_line(const Bytes& manifest);

// The member beside a target's library that holds the digest of all its bytes but the weights, and its
// content.
std::string rest_digest_path(const manifest::Weights& weights);
std::string rest_digest(const Chunks& library, const manifest::Weights& weights);

class PackageFile {
 public:
  // Checks the manifest against its digest, and that the members are exactly the listed ones, with the
  // listed sizes. It reads no other member. `origin` names the package in messages. With `keys`, one of them
  // must have signed the manifest, which is checked before it is parsed; check_digests() extends that to the
  // rest.
  PackageFile(const Bytes& bytes, std::string origin, std::span<const PublicKey> keys = {});

  // Fails, naming every member that differs. Trusting the weights skips their bytes, and no others.
  void check_digests(bool trust_weights = false) const;

  const std::string& origin() const { return origin_; }
  const manifest::Manifest& manifest() const { return manifest_; }
  std::string_view manifest_text() const { return members_[0].content.text(); }
  const std::vector<Member>& members() const { return members_; }

  bool is_signed() const { return members_.back().path == kSignaturePath; }
  const std::optional<PublicKey>& signer() const { return signer_; }  // the one of `keys` that matched

  // Fails if there is none.
  const Member& member(std::string_view path) const;

  // In place, within the target's library.
  Bytes weights(const manifest::Target& target) const;

 private:
  void check_signature(std::span<const PublicKey> keys);
  void check_members() const;
  bool has_its_digest(const manifest::File& file, bool trust_weights) const;

  std::string origin_;
  std::vector<Member> members_;
  std::map<std::string, size_t, std::less<>> positions_;  // among the members, by path
  manifest::Manifest manifest_;
  std::optional<PublicKey> signer_;
};

// Writes the package with `key`'s signature in place of any other. The caller has checked its digests.
void write_signed(const PackageFile& package, const PrivateKey& key, OutputFile& file);

}  // namespace mlpk
