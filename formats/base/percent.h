// A share as people read it.
#pragma once

#include <fmt/core.h>

#include <string>

namespace mlpk {

// "0.407%", "12.4%", "1000%"
inline std::string percent(double share) {
  return fmt::format(fmt::runtime(share < 1 ? "{:.3g}%" : "{:.0f}%"), 100 * share);
}

}  // namespace mlpk
