// What the files of this folder share for reading objects with LLVM. Not for use outside it.
#pragma once

#include <llvm/Object/ELFObjectFile.h>

#include "formats/base/error.h"

namespace mlpk::toolchain {

template <class T>
T value_of(llvm::Expected<T> expected, const std::string& origin) {
  if (!expected) fail("{} is damaged: {}", origin, llvm::toString(expected.takeError()));
  return std::move(*expected);
}

}  // namespace mlpk::toolchain
