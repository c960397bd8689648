// A body's call of another function, as C, in each convention.
#pragma once

#include <string>
#include <vector>

#include "packager/emit/places.h"
#include "packager/lower/program.h"

namespace mlpk::emit {

// The addresses are C expressions that point to bytes.
struct CallSite {
  const ir::Node& node;
  Places& places;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string workspace;
  size_t step = 0;
};

// Each gives the statements of a block, which return from the body if the call fails.
std::string internal_call(const CallSite& site, const std::string& body);
std::string builtin_call(const CallSite& site, const lower::Function& builtin);
std::string extern_call(const CallSite& site, const std::string& symbol);
std::string import_call(const CallSite& site, int slot);

// "int SYMBOL(int64_t n, const uint8_t* raw, float* image)": the free dimensions, the inputs, the outputs,
// the dimensions that the function sets, and its workspace if it has any.
std::string extern_prototype(const ir::Function& function, const std::string& symbol);

}  // namespace mlpk::emit
