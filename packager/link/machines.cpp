#include "packager/link/machines.h"

#include <algorithm>
#include <cctype>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/manifest_text.h"

namespace mlpk::link {
namespace {

using Names = std::vector<std::string>;

Names target_names(const PackageFile& package) { return names_of(package.manifest().targets); }

[[noreturn]] void refuse_targets(std::span<const PackageFile> packages) {
  std::string lines;
  for (const PackageFile& package : packages) lines += list_line(package.origin(), target_names(package));
  std::string flags;
  for (const std::string& name : target_names(packages[0])) {
    if (std::ranges::all_of(packages,
                            [&](const auto& package) { return contains(target_names(package), name); }))
      flags += " --target " + printable(name);
  }
  fail("the packages have different targets{}\n  build them with the same --target{}", lines,
       flags.empty() ? "" : ", or keep only what all have:" + flags);
}

Names chosen_names(std::span<const PackageFile> packages, std::span<const std::string> wanted) {
  Names names = target_names(packages[0]);
  for (const PackageFile& package : packages) {
    const Names own = target_names(package);
    if (own.empty()) fail("{} has no code for any target", package.origin());
    if (wanted.empty() && !std::ranges::is_permutation(own, names)) refuse_targets(packages);
    for (const std::string& name : wanted) {
      if (!contains(own, name))
        fail("{} has no target {}{}", package.origin(), quote(name), suggest_and_list(name, own, "targets"));
    }
  }
  if (!wanted.empty()) std::erase_if(names, [&](const std::string& name) { return !contains(wanted, name); });
  return names;
}

void check_alike(const PackageFile& first, const PackageFile& other, const std::string& name) {
  const manifest::Target& a = *manifest::find_target(first.manifest(), name);
  const manifest::Target& b = *manifest::find_target(other.manifest(), name);
  const auto refuse = [&](std::string_view what, auto text, std::string_view flags) {
    fail("the packages have different {} for {}\n  {}: {}\n  {}: {}\n  build them with the same {}", what,
         printable(name), first.origin(), text(a), other.origin(), text(b), flags);
  };
  const auto cpu_text = [](const manifest::Target& target) { return printable(machine_text(target)); };
  const auto variants_text = [](const manifest::Target& target) {
    return printable(joined(names_of(target.variants)));
  };
  if (a.triple != b.triple || a.flags != b.flags) refuse("CPUs or ABIs", cpu_text, "--cpu and --float-abi");
  if (a.variants != b.variants) refuse("variants", variants_text, "--variant and --scalar, and one mlpack");
}

// The compiler gets these flags, so each must be one that a build gives, with at most another value.
bool is_machine_flag(const std::string& flag, target::Target usual) {
  if (usual.triple.starts_with("thumb")) usual.cpu += target::kStrictAlignment;
  const size_t equals = flag.find('=');
  if (equals != std::string::npos && !is_plain_word(flag.substr(equals + 1))) return false;
  return std::ranges::any_of(target::machine_flags(usual), [&](const std::string& known) {
    return equals == std::string::npos ? flag == known : known.starts_with(flag.substr(0, equals + 1));
  });
}

Machine describe_machine(const PackageFile& package, const std::string& name) {
  const manifest::Target& listed = *manifest::find_target(package.manifest(), name);
  const auto usual = std::ranges::find(target::all_targets(), name, &target::Target::name);
  if (usual == target::all_targets().end() || listed.variants.empty() || !is_plain_word(listed.triple) ||
      !std::ranges::all_of(listed.flags, [&](const auto& flag) { return is_machine_flag(flag, *usual); })) {
    fail(
        "{} has code for {} ({}), which this release does not know\n  use a newer mlpack, or leave that "
        "target out with --target",
        package.origin(), quote(name), printable(machine_text(listed)));
  }

  Machine machine{
      *usual, {.name = name, .triple = listed.triple, .variants = listed.variants, .flags = listed.flags}};
  target::Target& target = machine.target;
  if (listed.triple != usual->triple || listed.flags != target::machine_flags(*usual))
    target.condition.clear();
  target.triple = listed.triple;
  target.variants.clear();
  for (const manifest::Variant& variant : listed.variants)
    target.variants.push_back({.name = variant.name, .features = variant.features});
  return machine;
}

}  // namespace

bool is_plain_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '+' || c == '-';
  });
}

std::vector<Machine> choose_machines(std::span<const PackageFile> packages,
                                     std::span<const std::string> wanted) {
  std::vector<Machine> machines;
  for (const std::string& name : chosen_names(packages, wanted)) {
    Machine& machine = machines.emplace_back(describe_machine(packages[0], name));
    for (const PackageFile& package : packages) {
      check_alike(packages[0], package, name);
      for (const auto& function : manifest::find_target(package.manifest(), name)->functions) {
        if (function.alignment > 0 && machine.target.alignment % function.alignment == 0) continue;
        fail("{} aligns its workspace to {} bytes, and this release to {}\n  build it again",
             package.origin(), function.alignment, machine.target.alignment);
      }
    }
  }
  return machines;
}

}  // namespace mlpk::link
