// The imports of an mlpack.yaml, as functions with only a signature.
#pragma once

#include "packager/compose/signatures.h"
#include "packager/compose/spec_file.h"
#include "packager/ir/function.h"

namespace mlpk::compose {

// `name` is PACKAGE.FUNCTION, and `ranges` are the package's. A package that is read is added to `files`.
ir::FunctionPtr declare_import(const SpecFile& file, const std::string& name, const Ranges& ranges,
                               std::vector<std::string>& files);

}  // namespace mlpk::compose
