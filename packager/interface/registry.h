// The parts of a metadata module that follow from the manifest alone. Everything that they define but
// NAME_descriptor and NAME_query is static and starts with mlpk_, which no package's name does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/package/manifest.h"
#include "packager/ctext/c_text.h"
#include "packager/target/target.h"

namespace mlpk::interface {

// NAME_descriptor, and the table of its parts that `describe` returns.
void write_descriptor(CText& out, const manifest::Descriptor& descriptor);

// The head of one of a function's two packed functions: "static int mlpk_call_0(...)" or "mlpk_shapes_0".
std::string packed_head(std::string_view verb, size_t index);

// The registry's entry mlpk_function_INDEX with its tables. The caller then defines both packed functions.
void write_function_entry(CText& out, const manifest::Function& function, size_t index);

struct ModuleSizes {
  int64_t workspace = 0;
  int64_t scratch = 0;
  int64_t weights = 0;
};

// The imports' entries, the module and NAME_query, after all of the above.
void write_module(CText& out, const manifest::Descriptor& descriptor, const target::Target& target,
                  const ModuleSizes& sizes);

}  // namespace mlpk::interface
