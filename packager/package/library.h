// A target's static library, for `build` and `link` alike.
#pragma once

#include "packager/package/contents.h"
#include "packager/toolchain/compiler.h"

namespace mlpk::package {

struct Library {
  manifest::Target target;
  std::vector<SourceFile> sources;  // for src/
  std::vector<toolchain::Object> objects;
  toolchain::DataSymbol symbol;  // of the weights
  std::vector<Chunks> weights;   // for each of its defined_symbols()
  bool has_weights_in_c = false;
  std::string more_rules;  // for its Makefile
};

// Adds the library's sources to the package, and their objects to both. `contents` has the headers already.
// `flags_of` gives what a source needs beyond its own flags and the target's.
std::vector<toolchain::Unit> compile_library(
    Library& library, const std::function<std::vector<std::string>(const SourceFile&)>& flags_of, int jobs,
    const std::function<void(const std::string&)>& progress, Contents& contents);

// Audits the objects, and adds the library, the loader's code, the symbols and the manifest's target.
// `refuse` is given any violations, and must throw. Gives the sizes of the symbols.
std::map<std::string, int64_t> finish_library(Library library,
                                              const std::function<void(const std::string&)>& refuse,
                                              Contents& contents);

// Adds what follows from the whole manifest: the files for CMake and pkg-config, the extras and the bindings.
// `instance_bytes` is for a linked package, as interface::rust_crate() takes it.
void add_shared_files(Contents& contents, const std::function<int64_t()>& instance_bytes = {});

// All of include/.
toolchain::FileTree headers_of(const Contents& contents);

}  // namespace mlpk::package
