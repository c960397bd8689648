// What the files of this folder share.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/base/lists.h"
#include "formats/package/diff/generated/diff.h"
#include "formats/package/manifest.h"

namespace mlpk::diff {

inline const std::vector<Caller> kEveryone = {Caller::Typed, Caller::Packed, Caller::Importing};
inline const std::vector<Caller> kTyped = {Caller::Typed};

// Adds changes, to one function or to the package as a whole.
struct Log {
  std::vector<Change>& changes;
  std::optional<std::string> function;

  void breaking(std::vector<Caller> callers, std::string message) const {
    changes.push_back({Severity::Breaking, function, std::move(message), std::move(callers)});
  }
  void warning(std::string message) const {
    changes.push_back({Severity::Warning, function, std::move(message)});
  }
  void compatible(std::string message) const {
    changes.push_back({Severity::Compatible, function, std::move(message)});
  }
};

// find_named() for a long list that is searched often. The list must outlive it.
template <class T>
class ByName {
 public:
  explicit ByName(const std::vector<T>& all) {
    for (const T& one : all) first_.emplace(one.name, &one);
  }

  const T* operator()(std::string_view name) const {
    const auto found = first_.find(name);
    return found == first_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::string_view, const T*> first_;
};

// "1..512"
inline std::string range_text(const manifest::Dimension& dimension) {
  return std::to_string(dimension.min) + ".." + std::to_string(dimension.max);
}

// Ports, dimensions and state.
void compare_signatures(const manifest::Function& before, const manifest::Function& after, const Log& log);

// The machines that it runs on, their symbols and their memory.
void compare_targets(const manifest::Manifest& before, const manifest::Manifest& after, const Log& log);
std::vector<SizeChange> target_sizes(const manifest::Manifest& before, const manifest::Manifest& after);

}  // namespace mlpk::diff
