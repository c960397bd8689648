#include "formats/package/extent.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/size/formula.h"

namespace mlpk::manifest {

ir::Dim Sizes::symbol(const Dimension& dimension) {
  const int id = ids_.emplace(&dimension, static_cast<int>(ids_.size())).first->second;
  return ir::Dim(ir::Symbol{id, dimension.name, dimension.min, std::max(dimension.max, dimension.min + 1)});
}

ir::Dim Sizes::size_of(const Function& function, const Extent& extent, const Resolve& resolve) {
  if (const auto* fixed = std::get_if<int64_t>(&extent)) return *fixed;
  const auto& text = std::get<std::string>(extent);
  std::map<std::string, const Dimension*> listed;
  std::vector<std::string> names;
  for (const auto* group : {&function.free_dims, &function.data_dims}) {
    for (const Dimension& dimension : *group) {
      if (text.find(dimension.name) != std::string::npos)
        listed.emplace(names.emplace_back(dimension.name), &dimension);
    }
  }
  const auto value_of = [&](const std::string& name) {
    if (listed.contains(name)) return resolve(*listed.at(name));
    return symbol(unlisted_.emplace(name, Dimension{.name = name, .max = INT32_MAX}).first->second);
  };
  try {
    return listed.contains(text) ? value_of(text) : ir::parse_formula(text, names, value_of);
  } catch (const Error&) {
    return value_of(text);
  }
}

}  // namespace mlpk::manifest
