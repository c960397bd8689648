// Links a package's objects into this process with LLVM ORC. Only orc.cpp includes LLVM's headers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/loader/package.h"

namespace mlpk::jit {

// A relocatable ELF object for this machine.
struct Object {
  std::string name;
  Bytes bytes;
};

// Links what NAME_query reaches of `objects`, which stand for those of `target`, and gives it that target's
// weights. Each package has its symbols to itself, and takes from the process only what the C compiler may
// call by itself.
std::shared_ptr<const loader::Code> link_objects(const loader::OpenPackage& package,
                                                 const manifest::Target& target,
                                                 const std::vector<Object>& objects);

// The same with the package's own objects, once the CPU's features and their digests are checked. A
// stand-alone library is linked already, and is only loaded.
std::shared_ptr<const loader::Code> link_package(const loader::OpenPackage& package);

}  // namespace mlpk::jit
