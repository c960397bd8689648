#include "cli/build/targets.h"

#include <algorithm>
#include <cctype>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/toolchain/compiler.h"

namespace mlpk::cli {
namespace {

using target::Target;
using Targets = std::vector<Target>;

Targets named_targets(const Values& names) {
  Targets targets;
  for (const std::string& name : names.empty() ? Values{target::default_target().name} : names) {
    if (!contains(targets, name, &Target::name))
      targets.push_back(as_usage([&] { return target::find_target(name); }));
  }
  // Whatever picks a target takes the first that runs, and plain C is the slowest.
  const auto plain = std::ranges::find(targets, target::System::PlainC, &Target::system);
  if (plain != targets.end()) std::rotate(plain, plain + 1, targets.end());
  return targets;
}

void keep_variants(const Values& wanted, Targets& targets) {
  Values variants;
  for (const Target& target : targets) {
    for (const target::Variant& variant : target.variants) variants.push_back(variant.name);
  }
  for (const std::string& name : wanted) check_choice(name, "--variant", variants);
  const auto is_left_out = [&](const target::Variant& variant) {
    return std::ranges::count(wanted, variant.name) == 0;
  };
  for (Target& target : targets) {
    if (!std::ranges::all_of(target.variants, is_left_out)) std::erase_if(target.variants, is_left_out);
  }
}

// A value without a target's name is for each of `names` that has none of its own.
std::map<std::string, std::string> by_target(const Values& texts, std::string_view flag,
                                             const Values& names) {
  std::map<std::string, std::string> values;
  Value common;
  for (const std::string& text : texts) {
    if (names.empty())
      misuse("{} is for Cortex-M and RISC-V targets, and none is given\n  add --target", flag);
    const size_t equals = text.find('=');
    if (text.empty() || equals == text.size() - 1) misuse("{} has no value", flag);
    if (equals == std::string::npos) {
      if (common) misuse("{} is given twice\n  for several targets, write TARGET=VALUE", flag);
      common = text;
      continue;
    }
    const std::string name = text.substr(0, equals);
    check_choice(name, fmt::format("the target in {}", flag), names);
    if (!values.emplace(name, text.substr(equals + 1)).second) misuse("{} names {} twice", flag, name);
  }
  for (const std::string& name : names) {
    if (common) values.emplace(name, *common);
  }
  return values;
}

// These values go into generated C and Makefiles.
void check_word(const std::string& text, std::string_view flag) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_.+-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (text.empty() || !std::ranges::all_of(text, is_allowed))
    misuse("{} takes letters, digits and _ . + -, but has {}", flag, quote(text));
}

void override_machines(const TargetArguments& arguments, package::BuildRequest& request) {
  Values names;
  for (const Target& target : request.targets) {
    if (!target.cpu.empty()) names.push_back(target.name);
  }
  auto cpus = request.options.cpus = by_target(arguments.cpus, "--cpu", names);
  auto abis = request.options.float_abis = by_target(arguments.float_abis, "--float-abi", names);
  for (const auto& [name, cpu] : cpus) check_word(cpu, "--cpu");
  for (const auto& [name, abi] : abis) check_choice(abi, "--float-abi", {"soft", "softfp", "hard"});
  for (Target& target : request.targets) {
    if (!cpus.contains(target.name) && !abis.contains(target.name)) continue;
    target = target::with_overrides(target, cpus[target.name], abis[target.name]);
    const std::string objection = toolchain::objection_to(target.triple, target::machine_flags(target));
    if (objection.empty()) continue;
    misuse(
        "{} cannot be built for the CPU {} with the {} float ABI: {}\n  choose another --cpu or --float-abi",
        target.name, quote(target.cpu), target.float_abi, objection);
  }
}

void check_weights_section(const std::string& section, const Targets& targets) {
  check_word(section, "--weights-section");
  for (const std::string_view writable : {".data", ".bss", ".sdata", ".sbss", ".tdata", ".tbss"}) {
    if (section == writable || section.starts_with(std::string(writable) + "."))
      misuse("--weights-section takes a read-only section, but {} is for variables", quote(section));
  }
  const auto is_elf = [](const Target& one) {
    return toolchain::format_of(one.triple) == toolchain::Format::Elf;
  };
  if (std::ranges::none_of(targets, is_elf))
    misuse("--weights-section is for ELF targets, and none is given");
}

}  // namespace

void choose_targets(const TargetArguments& arguments, package::BuildRequest& request) {
  request.targets = named_targets(arguments.targets);
  for (Target& target : request.targets) {
    target = target::with_precision(target, request.options.precision == spec::Precision::Bf16);
    if (arguments.scalar) target = target::without_vectors(target);
    request.options.targets.push_back(target.name);
  }
  keep_variants(arguments.variants, request.targets);
  override_machines(arguments, request);

  for (const auto& [name, size] : by_target(arguments.max_ram, "--max-ram", request.options.targets))
    request.limits[name].ram = parse_size(size, "--max-ram");
  for (const auto& [name, size] : by_target(arguments.max_flash, "--max-flash", request.options.targets))
    request.limits[name].flash = parse_size(size, "--max-flash");
  if (arguments.weights_section) check_weights_section(*arguments.weights_section, request.targets);
  request.options.weights_section = arguments.weights_section;
}

}  // namespace mlpk::cli
