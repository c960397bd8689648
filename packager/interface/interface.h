// Everything that callers see of a package's code: the header, the entry points, the metadata module, and the
// manifest's account of them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/package/manifest.h"
#include "formats/package/preprocessing.h"
#include "packager/emit/code.h"
#include "packager/target/target.h"

namespace mlpk::interface {

struct TargetInterface {
  std::vector<SourceFile> sources;  // to join the code's own: NAME_entry.c, NAME_metadata.c and their headers
  manifest::Target manifest;        // without what only objects tell: stack, code size, the weights' place
};

struct Interface {
  std::vector<SourceFile> headers;  // named by their paths under include/: NAME.h, mlpk/abi.h, ...
  std::vector<manifest::Function> functions;
  std::vector<manifest::Import> imports;
  std::vector<TargetInterface> targets;
};

// The files of runtime/core that every package carries.
std::vector<SourceFile> runtime_headers();  // for include/
std::vector<SourceFile> runtime_extras();

// `name` is a c_identifier(). Each target has its `code`, with the same functions. `beside` is as in the
// manifest, by function.
//
// The sources refer to the hidden symbol NAME_weights. Where the weights come only through mlpk_options, as
// in code.so, the link makes it an alias of NAME_descriptor, and init then insists on that option.
Interface emit_interface(const std::string& name, std::span<const target::Target> targets,
                         std::span<const emit::TargetCode> code, const spec::BuildOptions& options = {},
                         const std::vector<manifest::Internal>& internals = {},
                         const std::map<std::string, std::string>& beside = {});

}  // namespace mlpk::interface
