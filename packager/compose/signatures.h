// The signatures of functions that have no graph to take them from: the user's C, and imports.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "formats/package/manifest.h"
#include "packager/compose/spec_file.h"
#include "packager/import/values.h"
#include "packager/ir/signature.h"

namespace mlpk::compose {

using Ranges = std::map<std::string, import::SizeRange>;

// A free dimension that was given no range takes any size. Only its callers bound it.
inline bool is_open(const ir::Symbol& symbol) { return symbol.max == import::kMaxExtent; }

// `base`, with the ranges under a function's `dims`.
Ranges with_own_dims(Ranges base, const std::map<std::string, std::string>& dims, const Place& function);

// The `signature` of an entry in mlpack.yaml, with its own `dims` over the package's:
//
//   "(image: f32[n,3,8,8], gain: f32) -> (boxes: f32[found,4], sums: f32[2*n + 1])"
//
// Each size of an input is a number or a name, which is a free dimension. Those of outputs may be formulas of
// + - * /, min, max and floordiv. A name that only outputs have depends on the data, and needs a range.
ir::Signature declared_signature(std::string_view text, const std::map<std::string, std::string>& dims,
                                 const Ranges& shared, const Place& function);

// What callers see of another package's function.
ir::Signature signature_of(const manifest::Function& function);

}  // namespace mlpk::compose
