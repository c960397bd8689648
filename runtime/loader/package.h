// An open package or library. Opening and listing run none of its code: that is loaded for the first runner.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "formats/package_file.h"
#include "mlpk/loader.h"
#include "runtime/loader/library.h"
#include "runtime/loader/listing.h"
#include "runtime/loader/memory.h"

namespace mlpk::loader {

struct Code {
  std::unique_ptr<Library> library;
  const mlpk_module* module = nullptr;
  const void* weights = nullptr;  // null where the library has its own
  std::unique_ptr<Pages> weights_copy;
};

class OpenPackage {
 public:
  OpenPackage(Bytes bytes, std::string origin, const mlpk_open_options& options);

  const std::string& origin() const { return origin_; }
  const std::string& name() const { return name_; }
  const std::string& manifest_text() const { return manifest_text_; }
  const Listing& listing() const { return *listing_; }

  // Safe from any thread.
  const Code& code() const;

 private:
  void open_package(const mlpk_open_options& options);
  void open_library(const mlpk_open_options& options);
  Code load_package(const PackageFile& file) const;
  Code load_library() const;
  const mlpk_module* query(const Library& library) const;

  Bytes bytes_;
  std::string origin_;
  bool list_only_;
  std::optional<PackageFile> file_;  // for a package
  manifest::Descriptor descriptor_;  // for a library
  std::string name_;
  std::string manifest_text_;
  std::unique_ptr<Listing> listing_;

  mutable std::mutex mutex_;
  mutable Code code_;
};

}  // namespace mlpk::loader
