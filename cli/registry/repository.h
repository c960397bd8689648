// The blobs and manifests of one repository, by the OCI distribution protocol.
#pragma once

#include <optional>
#include <string>

#include "cli/registry/session.h"
#include "formats/base/spool.h"
#include "formats/oci/content.h"
#include "formats/oci/reference.h"

namespace mlpk::oci {

enum class Access : uint8_t { Pull, Push };

// Told how many of a blob's bytes have been moved.
using BlobProgress = std::function<void(int64_t bytes)>;

class Repository {
 public:
  // The reference has a registry.
  Repository(Reference reference, Access access, SessionOptions options);

  // False if the registry had it already.
  bool push_blob(const Blob& blob, const BlobProgress& progress);

  // Under the reference's tag, or by its digest alone where it has just that. False if it `may_be_refused`,
  // and the registry takes no such manifest.
  bool push_manifest(const Blob& manifest, bool may_be_refused);

  // The reference's manifest, checked against its digest. Nothing if the registry says that there is none.
  // Some deny access to a repository that does not exist. If it `may_be_new`, that counts as none for
  // credentials that may push there.
  std::optional<std::string> pull_manifest(bool may_be_new);

  // Into an empty spool, going on from where a connection broke. Fails unless size and digest are right.
  void pull_blob(const ContentDescriptor& blob, Spool& into, const BlobProgress& progress);

 private:
  Url url(std::string_view kind, std::string_view name) const;
  bool may_push();
  void pull_rest(const ContentDescriptor& blob, Spool& into, const BlobProgress& progress);

  Reference reference_;
  Session session_;
};

}  // namespace mlpk::oci
