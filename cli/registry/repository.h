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

  // Under the reference's tag, or by its digest alone where it has just that.
  void push_manifest(const Blob& manifest);

  // The reference's manifest, checked against its digest. Nothing if the registry says that there is none.
  std::optional<std::string> pull_manifest();

  // Into an empty spool, going on from where a connection broke. Fails unless size and digest are right.
  void pull_blob(const ContentDescriptor& blob, Spool& into, const BlobProgress& progress);

 private:
  Url url(std::string_view kind, std::string_view name) const;
  void pull_rest(const ContentDescriptor& blob, Spool& into, const BlobProgress& progress);

  Reference reference_;
  Session session_;
};

}  // namespace mlpk::oci
