// A package as a file: an archive whose members agree with its manifest. Nothing here runs its code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/archive.h"
#include "formats/manifest.h"

namespace mlpk {

inline constexpr std::string_view kManifestPath = "manifest.json";
inline constexpr std::string_view kManifestDigestPath = "manifest.sha256";
inline constexpr std::string_view kSignaturePath = "manifest.sig";

// The content of manifest.sha256, in the form that `sha256sum -c` reads.
std::string manifest_digest_line(const Bytes& manifest);

class PackageFile {
 public:
  // Checks the manifest against its digest, and that the members are exactly the listed ones, with the
  // listed sizes. It reads no other member. `origin` names the package in messages.
  PackageFile(const Bytes& bytes, std::string origin);

  // Fails, naming every member that differs. Trusting the weights skips the libraries that hold them.
  void check_digests(bool trust_weights = false) const;

  const std::string& origin() const { return origin_; }
  const manifest::Manifest& manifest() const { return manifest_; }
  std::string_view manifest_text() const { return members_[0].content.text(); }
  const std::vector<Member>& members() const { return members_; }

  // Fails if there is none.
  const Member& member(std::string_view path) const;

  // In place, within the target's library.
  Bytes weights(const manifest::Target& target) const;

 private:
  void check_members() const;

  std::string origin_;
  std::vector<Member> members_;
  manifest::Manifest manifest_;
};

}  // namespace mlpk
