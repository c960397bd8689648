#include "formats/package/features.h"

#include <set>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/package/manifest_text.h"
#include "formats/package/preprocessing.h"

namespace mlpk {
namespace {

using manifest::Port;
using Names = std::vector<std::string>;

void check_names(const Names& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (name.empty() || stored_name(name) != name)
      fail("--features has the name {}; expected some UTF-8 text", quote(name));
    if (!seen.insert(name).second) fail("--features has {} twice", quote(name));
  }
}

// Gives whether the function has an input for them.
bool record(const std::string& input, const Names& names, manifest::Function& function) {
  Port* chosen = nullptr;
  for (Port& port : function.inputs) {
    const bool fits = column_count(port) == std::ssize(names);
    if (input == kEveryInput ? !fits : port.name != input) continue;
    if (!fits) fail("--features has {} names, but the input {}", names.size(), typed_name(port));
    if (chosen != nullptr) {
      fail("--features fits both {0} and {1}\n  say which it is for, as in --features {2}={3},...",
           quote(chosen->name), quote(port.name), printable(chosen->name), printable(names[0]));
    }
    chosen = &port;
  }
  if (chosen != nullptr) chosen->features = names;
  return chosen != nullptr;
}

}  // namespace

std::optional<int64_t> column_count(const Port& port) {
  if (port.shape.empty()) return std::nullopt;
  int64_t count = 1;
  for (size_t axis = port.shape.size() > 1 ? 1 : 0; axis < port.shape.size(); ++axis) {
    if (!std::holds_alternative<int64_t>(port.shape[axis])) return std::nullopt;
    count *= port.max_shape[axis];
  }
  return count;
}

void record_features(const std::map<std::string, Names>& features,
                     std::vector<manifest::Function>& functions) {
  for (const auto& [input, names] : features) {
    if (names.empty()) fail("--features has no names");
    check_names(names);
    bool is_used = false;
    std::vector<Port> inputs;
    for (manifest::Function& function : functions) {
      is_used = record(input, names, function) || is_used;
      inputs.insert(inputs.end(), function.inputs.begin(), function.inputs.end());
    }
    if (is_used) continue;
    if (input == kEveryInput)
      fail("--features has {} names, but no input has rows of as many{}", names.size(),
           list_line("inputs", mapped<std::string>(inputs, manifest::port_text)));
    fail("--features is for the input {}, but there is none of that name{}", quote(input),
         suggest_ports(input, inputs, "inputs"));
  }
}

std::vector<size_t> find_features(const Port& port, const Names& columns, const std::string& origin) {
  std::multimap<std::string, size_t> exact;
  std::multimap<std::string, size_t> loose;
  const std::set<std::string_view> wanted(port.features.begin(), port.features.end());
  Names spare;
  for (size_t i = 0; i < columns.size(); ++i) {
    exact.emplace(columns[i], i);
    if (wanted.contains(columns[i])) continue;
    loose.emplace(loose_name(columns[i]), i);
    spare.push_back(columns[i]);
  }
  std::vector<size_t> positions;
  for (const std::string& feature : port.features) {
    const auto [first, last] =
        exact.contains(feature) ? exact.equal_range(feature) : loose.equal_range(loose_name(feature));
    if (first == last) {
      fail("{} has no column {}, which the input {} takes{}{}", origin, quote(feature), quote(port.name),
           did_you_mean(feature, spare), list_line("features", port.features));
    }
    if (std::next(first) != last) fail("{} has several columns called {}", origin, quote(feature));
    positions.push_back(first->second);
    if (!exact.contains(feature)) loose.erase(first);  // it serves one feature
  }
  return positions;
}

}  // namespace mlpk
