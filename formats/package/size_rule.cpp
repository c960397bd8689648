#include "formats/package/size_rule.h"

#include <fmt/format.h>

#include <algorithm>

namespace mlpk::manifest {

int64_t nearest_working(const Dimension& dimension, int64_t size) {
  if (!dimension.rule) return size;
  const auto [first, step] = *dimension.rule;
  const int64_t steps = (std::max(size, first) - first + step / 2) / step;
  return first + std::min(steps, (dimension.max - first) / step) * step;
}

std::string rule_text(const Dimension& dimension) {
  const auto [first, step] = dimension.rule.value_or(SizeRule{dimension.min, 1});
  if (step == 1) return fmt::format("at least {}", first);
  const std::string more = first % step == 0 ? "" : fmt::format("{} more than ", first % step);
  const bool starts_late = first - step >= std::max<int64_t>(dimension.min, 1);
  return fmt::format("{}a multiple of {}{}", more, step,
                     starts_late ? fmt::format(", from {} on", first) : "");
}

}  // namespace mlpk::manifest
