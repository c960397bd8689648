// What a library's real objects define and need, held against the rules for generated code.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/package/package_file.h"
#include "packager/toolchain/library.h"

namespace mlpk::package {

struct Audit {
  std::vector<manifest::Symbol> symbols;  // those defined, by name
  int64_t code_bytes = 0;                 // code and constant data
  std::map<std::string, int64_t> sizes;   // of the symbols, where the format has them
  std::string violations;                 // lines to append to a message; empty if there are none
};

// Every global symbol starts with NAME_ and is defined once, nothing is mutable or constructed, and nothing
// is needed from outside but memcpy, memmove, memset, arithmetic helpers and, on AArch64, getauxval.
// In a linked package, the names of the `members` are prefixes too.
Audit audit(std::span<const toolchain::Object> objects, const std::string& name,
            const manifest::Target& target, std::span<const manifest::MemberPackage> members = {});

// Fails unless the target's library passes the audit, and it, its weights, its descriptor, the objects and
// the loader's code are as the manifest says.
void verify_target(const PackageFile& package, const manifest::Target& target);

}  // namespace mlpk::package
