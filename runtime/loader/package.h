// An open package or library. Opening and listing run none of its code: that is loaded for the first runner.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "formats/package/imports.h"
#include "formats/package/package_file.h"
#include "mlpk/loader.h"
#include "runtime/loader/library.h"
#include "runtime/loader/listing.h"
#include "runtime/loader/memory.h"

namespace mlpk::loader {

struct Code {
  std::shared_ptr<const void> owner;  // of the machine code
  const mlpk_module* module = nullptr;
  const void* weights = nullptr;  // null where the library has its own
  std::unique_ptr<Pages> weights_copy;
};

// A copy of the file, so that what is checked is what runs; or a mapping, under flags that leave bytes
// unchecked. Fails with MLPK_ERROR_IO.
Bytes package_bytes(const std::string& path, uint32_t open_flags);

// Fails for options with which no package would open. Gives their keys.
std::vector<PublicKey> check_open_options(const mlpk_open_options& options);

class OpenPackage {
 public:
  OpenPackage(Bytes bytes, std::string origin, const mlpk_open_options& options);

  const std::string& origin() const { return origin_; }
  const Bytes& bytes() const { return bytes_; }
  const std::string& name() const { return name_; }
  const std::string& manifest_text() const { return manifest_text_; }
  const Listing& listing() const { return *listing_; }
  manifest::Linkage linkage() const;

  // Null for a stand-alone library.
  const PackageFile* file() const { return file_ ? &*file_ : nullptr; }

  // The packages that `mlpack link` merged into this one.
  std::vector<std::string> member_names() const;

  // Safe from any thread. It reads the package's weights in place.
  std::shared_ptr<const Code> code() const;

  // For those who link a package's code in another way. The copy has the member's digest even if the file has
  // been written to since it was checked. `query` is NAME_query; the caller sets the owner.
  Bytes checked_copy(const manifest::File& member) const;
  Code code_from(mlpk_query query, const manifest::Target& target) const;

 private:
  void open_package(const mlpk_open_options& options, std::span<const PublicKey> keys);
  void open_library(const mlpk_open_options& options, std::span<const PublicKey> keys);
  Code load_package(const PackageFile& file) const;
  Code load_library() const;
  mlpk_query query_of(const Library& library) const;
  const mlpk_module* module_of(mlpk_query query) const;

  Bytes bytes_;
  std::string origin_;
  bool list_only_;
  std::optional<PackageFile> file_;  // for a package
  manifest::Descriptor descriptor_;  // for a library
  std::string name_;
  std::string manifest_text_;
  std::unique_ptr<Listing> listing_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Code> code_;
};

}  // namespace mlpk::loader
