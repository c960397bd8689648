// The user's limits on the flash and RAM that a target's library takes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "formats/base/error.h"
#include "formats/package/manifest.h"
#include "packager/emit/code.h"

namespace mlpk::package {

struct Limits {
  std::optional<int64_t> ram;  // on workspace and stack together
  std::optional<int64_t> flash;
};

struct OverLimits : Error {
  OverLimits(const std::string& message, std::string summary, int64_t bytes)
      : Error(message), needs(std::move(summary)), ram_excess(bytes) {}
  std::string needs;   // the message without its lists and its advice
  int64_t ram_excess;  // if that is all that is wrong
};

// Fails, naming the largest contributors, if the target does not fit. `symbol_sizes` are its library's.
void check_limits(const Limits& limits, const manifest::Target& target, const emit::TargetCode& code,
                  const std::map<std::string, int64_t>& symbol_sizes);

}  // namespace mlpk::package
