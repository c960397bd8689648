// The user's C, gathered into files that can lie side by side in a package.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "packager/compose/spec_file.h"
#include "packager/ctext/source_file.h"
#include "packager/ir/function.h"

namespace mlpk::compose {

// C files that see one another's global symbols. Each of those gets the prefix NAME_c_WORD_.
struct CModule {
  struct Export {
    std::string symbol;  // as the user spells it
    ir::FunctionPtr function;
    std::string place;  // of its entry in mlpack.yaml, as the start of a message
  };
  struct Unit {
    std::string shown;  // the path that messages use
    SourceFile file;    // whose includes name the headers below
  };

  std::string word;
  std::vector<std::string> functions;  // of mlpack.yaml, that it defines
  std::map<std::string, std::string> defines;
  std::vector<Unit> units;
  std::vector<SourceFile> headers;
  std::vector<Export> exports;

  std::vector<std::string> paths;  // of all that was read: the units, then the headers
  std::string symbol_prefix() const { return "c_" + word + "_"; }
};

// `prefix` is the package's name. Headers are found by reading #include lines, whatever conditions surround
// them. The modules have no exports yet.
std::vector<CModule> gather_c(const SpecFile& file, const std::string& prefix);

}  // namespace mlpk::compose
