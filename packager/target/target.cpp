#include "packager/target/target.h"

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/suggest.h"

namespace mlpk::target {
namespace {

// Names that are reserved for targets that have no entry in the table yet.
constexpr auto kUnsupported =
    std::to_array<std::string_view>({"riscv64", "wasm32", "cortex-m0", "cortex-m4", "cortex-m7", "cortex-m55",
                                     "riscv32", "windows-x64", "macos-arm64", "c"});

// What other tools call our targets.
constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"amd64", "x86-64"}, {"x64", "x86-64"}, {"arm64", "aarch64"}, {"host", "native"}});

Variant x86_variant(std::string name, std::vector<std::string> features, int lanes, int registers) {
  Variant variant{
      .name = std::move(name), .features = std::move(features), .lanes = lanes, .registers = registers};
  for (const std::string& feature : variant.features) variant.flags.push_back("-m" + feature);
  variant.fma = std::ranges::count(variant.features, "fma") > 0;
  return variant;
}

Target x86_64() {
  return {.name = "x86-64",
          .triple = "x86_64-unknown-linux-gnu",
          .variants = {
              x86_variant("avx512", {"avx512f", "avx512vl", "avx512bw", "avx512dq", "avx2", "fma"}, 16, 32),
              x86_variant("avx2", {"avx2", "fma"}, 8, 16),
              x86_variant("sse2", {}, 4, 16),
          }};
}

Target aarch64() {
  return {.name = "aarch64",
          .triple = "aarch64-unknown-linux-gnu",
          .variants = {{.name = "neon", .lanes = 4, .registers = 32, .fma = true}}};
}

#if defined(__x86_64__)
Target host() { return x86_64(); }

bool host_has(std::string_view feature) {
  if (feature == "avx512f") return __builtin_cpu_supports("avx512f");
  if (feature == "avx512vl") return __builtin_cpu_supports("avx512vl");
  if (feature == "avx512bw") return __builtin_cpu_supports("avx512bw");
  if (feature == "avx512dq") return __builtin_cpu_supports("avx512dq");
  if (feature == "avx2") return __builtin_cpu_supports("avx2");
  if (feature == "fma") return __builtin_cpu_supports("fma");
  return false;
}
#elif defined(__aarch64__)
Target host() { return aarch64(); }

bool host_has(std::string_view /*feature*/) { return false; }
#else
#error "the packager runs on x86-64 and AArch64"
#endif

// The host's target with only the best variant that this CPU runs.
Target native() {
  Target target = host();
  target.name = "native";
  const Variant best = *std::ranges::find_if(target.variants, [](const Variant& variant) {
    return std::ranges::all_of(variant.features, host_has);
  });
  target.variants = {best};
  return target;
}

}  // namespace

std::span<const Target> all_targets() {
  static const std::vector<Target> targets = {x86_64(), aarch64(), native()};
  return targets;
}

const Target& find_target(std::string_view name) {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  if (is_reserved_target(name)) {
    fail("the target {} is not supported yet{}", quote(name), list_line("targets", names));
  }
  for (const auto& [other, ours] : kOtherNames) {
    if (other == name)
      fail("there is no target {}\n  did you mean {}?{}", quote(name), quote(ours),
           list_line("targets", names));
  }
  fail("there is no target {}{}", quote(name), suggest_and_list(name, names, "targets"));
}

bool is_reserved_target(std::string_view name) { return std::ranges::count(kUnsupported, name) > 0; }

const Target& default_target() { return find_target(host().name); }

Target without_vectors(Target target) {
  target.variants = {{.name = "scalar"}};
  return target;
}

}  // namespace mlpk::target
