// What a hand-written C file defines and needs once it is optimised, for any object format.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "packager/toolchain/compiler.h"

namespace mlpk::toolchain {

struct Survey {
  bool compiles = false;
  std::string messages;  // the compiler's errors and warnings

  std::set<std::string> defined;    // global symbols
  std::set<std::string> needed;     // from other files
  std::set<std::string> variables;  // that can be written, static ones too
  std::set<std::string> unbounded;  // functions whose frames have no fixed size
  std::map<std::string, std::set<std::string>>
      calls;  // by function, static ones too: those that it calls by name
};

Survey survey_c(const FileTree& files, const std::string& path, const std::string& triple,
                std::span<const std::string> flags);

}  // namespace mlpk::toolchain
