// Runs Clang on a file in memory. For this folder's own use.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "packager/toolchain/compiler.h"

namespace clang {
class FrontendAction;
}
namespace llvm {
class raw_pwrite_stream;
}

namespace mlpk::toolchain {

// With the common flags and then `flags`. False if the file has errors. Diagnostics go to `messages`.
bool run_frontend(const FileTree& files, const std::string& path, const std::string& triple,
                  std::span<const std::string> flags, clang::FrontendAction& action,
                  std::unique_ptr<llvm::raw_pwrite_stream> output, std::string& messages);

}  // namespace mlpk::toolchain
