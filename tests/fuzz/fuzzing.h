// What the fuzz targets share. A target gives its input to one parser. A refusal is fine. Any other
// exception, a sanitiser's report, a hang or much memory is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "formats/base/error.h"
#include "formats/base/file.h"

namespace mlpk::fuzz {

// Calls `parse`, and gives what LLVMFuzzerTestOneInput returns.
template <class Parse>
int may_refuse(Parse parse) {
  try {
    parse();
  } catch (const Error& error) {
    MLPK_ASSERT(*error.what() != '\0');
  }
  return 0;
}

// The path of a file that now holds `content`, for parsers that take a path. It lies in a folder of this
// process's own, which goes at exit. The sanitisers do not see a read past the end of a mapped file, so give
// a parser the bytes themselves where it can take them.
std::string scratch_file(std::string_view name, const Bytes& content);

}  // namespace mlpk::fuzz
