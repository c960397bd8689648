#include "formats/package/diff/diff.h"

#include <fmt/core.h>

#include <set>

#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/package/diff/rules.h"
#include "formats/package/imports.h"
#include "formats/value/json.h"

namespace mlpk::diff {
namespace {

using manifest::Function;
using manifest::Import;
using manifest::Manifest;

// "predict(ids: i64[1,seq]) -> (y: f32[1,seq]), seq=1..512"
std::string described(const Function& function) {
  std::string text = signature_text(function);
  for (const manifest::Dimension& dimension : function.free_dims)
    text += fmt::format(", {}={}", dimension.name, range_text(dimension));
  return text;
}

std::set<std::string> imports_of(const Manifest& manifest, const Function& function) {
  std::set<std::string> names;
  for (const int64_t index : function.imports) names.insert(qualified_name(manifest.imports[index]));
  return names;
}

void compare_function(const Manifest& before, const Function& was, const Manifest& after, const Function& now,
                      const Log& log) {
  compare_signatures(was, now, log);
  if (before.name == after.name && was.symbol != now.symbol)
    log.breaking(kTyped, fmt::format("its symbol was {}, and is {}", quote(was.symbol), quote(now.symbol)));
  const std::set<std::string> needed = imports_of(before, was);
  for (const std::string& name : imports_of(after, now)) {
    if (!needed.contains(name))
      log.breaking(kEveryone, fmt::format("it now calls {}, which its callers must provide", quote(name)));
  }
}

void compare_functions(const Manifest& before, const Manifest& after, PackageDiff& result) {
  const ByName old_function(before.functions);
  const ByName new_function(after.functions);
  const ByName new_internal(after.internals);
  for (const Function& was : before.functions) {
    const Log log = {result.changes, was.name};
    const Function* now = new_function(was.name);
    if (now == nullptr) {
      log.breaking(kEveryone, new_internal(was.name) != nullptr ? "the function is now internal"
                                                                : "the function is gone");
      result.functions.push_back({.name = was.name, .before = described(was)});
      continue;
    }
    compare_function(before, was, after, *now, log);
    if (described(was) != described(*now))
      result.functions.push_back({was.name, described(was), described(*now)});
  }
  for (const Function& now : after.functions) {
    if (old_function(now.name) != nullptr) continue;
    Log{result.changes, now.name}.compatible("the function is new");
    result.functions.push_back({.name = now.name, .after = described(now)});
  }
  const std::optional<size_t> main = main_function(before.functions);
  if (main && !main_function(after.functions) && new_function(before.functions[*main].name) != nullptr) {
    Log{result.changes, before.functions[*main].name}.warning(
        "it is no longer the only function, so callers must give its name");
  }
}

// Typed callers bind an import by its position.
void compare_imports(const Manifest& before, const Manifest& after, const Log& log) {
  const auto find = [](const std::vector<Import>& imports, const Import& wanted,
                       size_t likely) -> const Import* {
    const auto matches = [&](const Import& import) {
      return import.function.name == wanted.function.name && import.package == wanted.package;
    };
    if (likely < imports.size() && matches(imports[likely])) return &imports[likely];
    const auto found = std::ranges::find_if(imports, matches);
    return found == imports.end() ? nullptr : &*found;
  };
  for (size_t i = 0; i < before.imports.size(); ++i) {
    const Import& was = before.imports[i];
    const std::string what = "the import " + quote(qualified_name(was));
    const Import* now = find(after.imports, was, i);
    if (now == nullptr) {
      log.breaking(kTyped, what + " is gone, so it cannot be bound");
      continue;
    }
    if (const size_t index = now - after.imports.data(); index != i)
      log.breaking(kTyped, fmt::format("{} had the position {}, and has {}", what, i, index));
    if (const std::string difference = signature_difference(now->function, was.function); !difference.empty())
      log.breaking(kEveryone, fmt::format("{} has changed, and a function that served before may not: {}",
                                          what, difference));
  }
  for (size_t i = 0; i < after.imports.size(); ++i) {
    if (find(before.imports, after.imports[i], i) == nullptr)
      log.warning(fmt::format("the import {} is new", quote(qualified_name(after.imports[i]))));
  }
}

std::string text_or_none(const std::optional<std::string>& text) {
  return text ? quote(*text) : "not stated";
}

void compare_options(const spec::BuildOptions& before, const spec::BuildOptions& after, const Log& log) {
  for (const spec::Binding binding : std::set(before.bindings.begin(), before.bindings.end())) {
    if (std::ranges::count(after.bindings, binding) == 0)
      log.breaking(kTyped, fmt::format("the bindings for {} are gone", value::key_of(binding)));
  }
  if (before.weights_section != after.weights_section) {
    log.warning(fmt::format("the section of the weights was {}, and is {}",
                            text_or_none(before.weights_section), text_or_none(after.weights_section)));
  }
  const value::Node old_options = to_node(before);
  const value::Node new_options = to_node(after);
  for (const value::Node& was : old_options.items) {
    const value::Node* now = new_options.find(was.key);
    if (now == nullptr || was.key == "weights_section") continue;
    const std::string old_text = print_json(was, value::JsonStyle::Compact);
    const std::string new_text = print_json(*now, value::JsonStyle::Compact);
    if (old_text != new_text)
      log.compatible(
          fmt::format("the option {} was {}, and is {}", was.key, printable(old_text), printable(new_text)));
  }
}

void compare_sources(const Manifest& before, const Manifest& after, std::vector<Change>& changes) {
  std::map<std::string, std::pair<std::vector<manifest::Source>, std::vector<manifest::Source>>> by_function;
  for (const manifest::Source& source : before.sources) by_function[source.function].first.push_back(source);
  for (const manifest::Source& source : after.sources) by_function[source.function].second.push_back(source);
  for (const auto& [function, sources] : by_function) {
    const auto& [was, now] = sources;
    if (!was.empty() && !now.empty() && was != now)
      Log{changes, function}.compatible(
          "it is built from another model, source or constant, so its results may differ");
  }
}

void compare_provenance(const Manifest& before, const Manifest& after, const Log& log) {
  const auto compare = [&](std::string_view what, const std::optional<std::string>& was,
                           const std::optional<std::string>& now, Severity severity = Severity::Compatible) {
    if (was != now)
      log.changes.push_back(
          {severity, {}, fmt::format("{} was {}, and is {}", what, text_or_none(was), text_or_none(now))});
  };
  compare("the version", before.version, after.version);
  compare("the description", before.description, after.description);
  compare("the licence", before.license, after.license, Severity::Warning);
  compare("mlpack", before.tool.version, after.tool.version);
  compare("LLVM", before.tool.llvm_version, after.tool.llvm_version);
  compare_options(before.options, after.options, log);
  compare_sources(before, after, log.changes);
}

// Clang warns of a deprecation within the std::stable_sort of libstdc++ 12.
std::vector<Change> by_severity(const std::vector<Change>& changes) {
  std::vector<Change> sorted;
  for (const Severity severity : {Severity::Breaking, Severity::Warning, Severity::Compatible}) {
    for (const Change& change : changes) {
      if (change.severity == severity) sorted.push_back(change);
    }
  }
  return sorted;
}

ComparedPackage summary(const PackageFile& package) {
  return {package.manifest().name, package.manifest().version, sha256(package.member(kManifestPath).content)};
}

}  // namespace

PackageDiff compare(const PackageFile& before, size_t size_before, const PackageFile& after,
                    size_t size_after) {
  const Manifest& was = before.manifest();
  const Manifest& now = after.manifest();
  PackageDiff result = {.before = summary(before), .after = summary(after), .sizes = target_sizes(was, now)};
  result.sizes.insert(result.sizes.begin(), {.what = "package",
                                             .before = static_cast<int64_t>(size_before),
                                             .after = static_cast<int64_t>(size_after)});

  const Log log = {result.changes};
  if (was.name != now.name) {
    log.breaking(kEveryone, fmt::format("the package {} is now named {}, and so are its header and symbols",
                                        quote(was.name), quote(now.name)));
  }
  compare_functions(was, now, result);
  compare_imports(was, now, log);
  compare_targets(was, now, log);
  compare_provenance(was, now, log);
  if (result.changes.empty() && result.before.manifest_sha256 != result.after.manifest_sha256)
    log.compatible("the code, the test vectors or other files differ");
  // Not a warning: a new package is usually compared before it is signed.
  if (before.is_signed() != after.is_signed())
    log.compatible(after.is_signed() ? "only the new package is signed" : "only the old package is signed");

  result.changes = by_severity(result.changes);
  result.breaking = std::ranges::count(result.changes, Severity::Breaking, &Change::severity) > 0;
  return result;
}

}  // namespace mlpk::diff
