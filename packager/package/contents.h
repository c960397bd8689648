// The members of a package on their way into its archive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/package/manifest.h"
#include "packager/ctext/source_file.h"
#include "packager/toolchain/library.h"

namespace mlpk::package {

struct Item {
  value::Any<manifest::File> file;  // its size and digest are filled in last
  Chunks content;
};

// make_item<manifest::HeaderFile>("include/digits.h", {text})
template <class Kind>
Item make_item(std::string path, Chunks content, std::optional<std::string> target = std::nullopt) {
  Kind file;
  file.path = std::move(path);
  file.target = std::move(target);
  return {std::move(file), std::move(content)};
}

// A static library can be finished only when its place in the archive is known.
struct PendingLibrary {
  toolchain::LibraryHead head;
  Chunks weights;
  std::string makefile;  // with the weights' offset still to be filled in
};

struct Contents {
  manifest::Manifest manifest;            // without its files
  std::vector<Item> items;                // all but the libraries and the Makefiles that point into them
  std::vector<PendingLibrary> libraries;  // one for each of the manifest's targets
};

template <class Kind>
void add_text_files(const std::string& folder, const std::vector<SourceFile>& files, Contents& contents) {
  for (const SourceFile& file : files)
    contents.items.push_back(make_item<Kind>(folder + file.name, {Bytes(file.text)}));
}

// Lays the members out, completes the manifest, and writes the archive. Gives the archive's manifest.
manifest::Manifest write_package(Contents contents, OutputFile& file);

}  // namespace mlpk::package
