// Objects that hold one array, written around its bytes so that those can lie at a chosen offset.
#pragma once

#include <string>

#include "packager/toolchain/library.h"

namespace mlpk::toolchain {

struct DataObject {
  std::string before;
  std::string after;
};

// Enough for what any format has before the data.
constexpr size_t kDataObjectHeadBytes = 320;

// For x86-64 COFF, Mach-O and wasm32. `before` has `offset` bytes.
DataObject data_object(const std::string& triple, const DataSymbol& symbol, size_t offset);

}  // namespace mlpk::toolchain
