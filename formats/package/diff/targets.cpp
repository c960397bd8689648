#include <fmt/core.h>

#include <set>

#include "formats/base/suggest.h"
#include "formats/package/diff/rules.h"
#include "formats/package/manifest_text.h"

namespace mlpk::diff {
namespace {

using manifest::Manifest;
using manifest::Target;
using manifest::TargetFunction;
using manifest::Variant;

// `cpu` has only the features that it lists.
bool runs_on(const Variant& variant, const Variant& cpu) {
  return std::ranges::all_of(variant.features,
                             [&](const std::string& feature) { return contains(cpu.features, feature); });
}

void compare_variants(const Target& before, const Target& after, const std::string& what, const Log& log) {
  for (const Variant& was : before.variants) {
    if (std::ranges::none_of(after.variants, [&](const Variant& now) { return runs_on(now, was); })) {
      log.breaking(kEveryone,
                   fmt::format("{} no longer runs on a CPU that has only {}", what, quote(was.name)));
    } else if (find_named(after.variants, was.name) == nullptr) {
      log.warning(
          fmt::format("{} has lost the variant {}, so callers cannot ask for it", what, quote(was.name)));
    }
  }
  for (const Variant& now : after.variants) {
    if (find_named(before.variants, now.name) == nullptr)
      log.compatible(fmt::format("{} has the new variant {}", what, quote(now.name)));
  }
}

// An instance serves all functions, so it needs the most that any does.
void compare_memory(const Target& before, const Target& after, const std::string& what, const Log& log) {
  const auto check = [&](int64_t TargetFunction::* field, std::string_view name) {
    const auto most = [&](const Target& target) {
      int64_t bytes = 0;
      for (const TargetFunction& function : target.functions) bytes = std::max(bytes, function.*field);
      return bytes;
    };
    if (most(after) > most(before))
      log.warning(fmt::format("{} on {} grows from {} to {} bytes", name, what, most(before), most(after)));
  };
  check(&TargetFunction::workspace_bytes, "the workspace");
  check(&TargetFunction::scratch_bytes, "each thread's scratch");
  check(&TargetFunction::alignment, "the workspace's alignment");
}

// A function's own symbol is reported with the function, and all of them go with the package's name.
void compare_symbols(const Manifest& before, const Manifest& after, const Log& log) {
  if (before.name != after.name) return;
  std::set<std::pair<std::string_view, std::string_view>> kept;
  for (const manifest::Symbol& symbol : after.symbols) {
    if (!symbol.hidden) kept.emplace(symbol.target, symbol.name);
  }
  std::set<std::string_view> reported;
  for (const manifest::Function& function : before.functions) reported.insert(function.symbol);
  for (const manifest::Symbol& symbol : before.symbols) {
    // The only data that is exported marks the build, and no program reads it.
    if (symbol.hidden || symbol.kind == manifest::SymbolKind::Data ||
        find_named(after.targets, symbol.target) == nullptr || kept.contains({symbol.target, symbol.name}))
      continue;
    if (reported.insert(symbol.name).second)
      log.breaking(kTyped, fmt::format("the symbol {} is gone", quote(symbol.name)));
  }
}

}  // namespace

void compare_targets(const Manifest& before, const Manifest& after, const Log& log) {
  for (const Target& was : before.targets) {
    const std::string what = "the target " + quote(was.name);
    const Target* now = find_named(after.targets, was.name);
    if (now == nullptr) {
      log.breaking(kEveryone, what + " is gone");
      continue;
    }
    if (machine_text(was) != machine_text(*now))
      log.breaking(kEveryone, fmt::format("{} was for {}, and is for {}", what, quote(machine_text(was)),
                                          quote(machine_text(*now))));
    compare_variants(was, *now, what, log);
    compare_memory(was, *now, what, log);
  }
  for (const Target& now : after.targets) {
    if (find_named(before.targets, now.name) == nullptr)
      log.compatible(fmt::format("the target {} is new", quote(now.name)));
  }
  compare_symbols(before, after, log);
}

std::vector<SizeChange> target_sizes(const Manifest& before, const Manifest& after) {
  std::vector<SizeChange> sizes;
  for (const Target& was : before.targets) {
    const Target* now = find_named(after.targets, was.name);
    if (now == nullptr) continue;
    sizes.push_back({"code", was.name, {}, was.code_bytes, now->code_bytes});
    sizes.push_back({"weights", was.name, {}, was.weights.size, now->weights.size});
    const ByName new_function(now->functions);
    for (const TargetFunction& a : was.functions) {
      const TargetFunction* b = new_function(a.name);
      if (b == nullptr) continue;
      sizes.push_back({"workspace", was.name, a.name, a.workspace_bytes, b->workspace_bytes});
      sizes.push_back({"scratch", was.name, a.name, a.scratch_bytes, b->scratch_bytes});
      sizes.push_back({"state", was.name, a.name, a.state_bytes, b->state_bytes});
      sizes.push_back({"stack", was.name, a.name, a.stack_bytes, b->stack_bytes});
    }
  }
  return sizes;
}

}  // namespace mlpk::diff
