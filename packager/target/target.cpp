#include "packager/target/target.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/suggest.h"
#include "formats/base/triple.h"
#include "runtime/core/src/mlpk_cpu.h"

namespace mlpk::target {
namespace {

// What other tools call our targets.
constexpr auto kOtherNames =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"amd64", "x86-64"},
                                                                  {"x64", "x86-64"},
                                                                  {"arm64", "aarch64"},
                                                                  {"host", "native"},
                                                                  {"wasm", "wasm32"},
                                                                  {"c99", "c"}});

Variant x86_variant(std::string name, std::vector<std::string> features, int lanes, int registers) {
  Variant variant{
      .name = std::move(name), .features = std::move(features), .lanes = lanes, .registers = registers};
  for (const std::string& feature : variant.features) variant.flags.push_back("-m" + feature);
  variant.fma = std::ranges::count(variant.features, "fma") > 0;
  return variant;
}

// The variant with one more feature, which only products use.
Variant extended(Variant variant, const std::string& feature, ByteDot dot, bool bfloat_dot = false) {
  variant.extends = std::exchange(variant.name, feature);
  variant.features.push_back(feature);
  if (feature.starts_with("avx")) {
    variant.flags.push_back("-m" + feature);
  } else {
    variant.flags = {"-march=armv8.2-a+" + joined(variant.features, "+")};
  }
  variant.byte_dot = dot;
  variant.bfloat_dot = bfloat_dot;
  return variant;
}

Target x86_64() {
  const Variant avx512 =
      x86_variant("avx512", {"avx512f", "avx512vl", "avx512bw", "avx512dq", "avx2", "fma", "f16c"}, 16, 32);
  const Variant vnni = extended(avx512, "avx512vnni", ByteDot::Unsigned);
  const Variant avx2 = x86_variant("avx2", {"avx2", "fma", "f16c"}, 8, 16);
  return {.name = "x86-64",
          .triple = "x86_64-unknown-linux-gnu",
          .condition = "defined(__x86_64__) && defined(__linux__)",
          .variants = {
              extended(vnni, "avx512bf16", ByteDot::Unsigned, true),
              vnni,
              avx512,
              extended(avx2, "avxvnni", ByteDot::Unsigned),
              avx2,
              x86_variant("sse2", {}, 4, 16),
          }};
}

Target aarch64() {
  const Variant neon{.name = "neon", .lanes = 4, .registers = 32, .fma = true};
  const Variant dotprod = extended(neon, "dotprod", ByteDot::Signed);
  const Variant i8mm = extended(dotprod, "i8mm", ByteDot::Matrix);
  return {.name = "aarch64",
          .triple = "aarch64-unknown-linux-gnu",
          .condition = "defined(__aarch64__) && defined(__linux__)",
          .variants = {extended(i8mm, "bf16", ByteDot::Matrix, true), i8mm, dotprod, neon}};
}

// MinGW's objects link with Microsoft's tools too. Theirs would make a global symbol of every constant.
Target windows_x64() {
  Target target = x86_64();
  target.name = "windows-x64";
  target.triple = "x86_64-w64-windows-gnu";
  target.system = System::Windows;
  target.condition = "defined(_WIN64)";
  return target;
}

// The triple reserves x18, which holds the shadow call stack there.
Target android(Target target, std::string name, std::string_view processor) {
  target.name = std::move(name);
  target.triple = fmt::format("{}-unknown-linux-android21", processor);
  target.condition = fmt::format("defined(__{}__) && defined(__ANDROID__)", processor);
  return target;
}

Target apple(Target target, std::string name, std::string triple, const std::vector<std::string>& variants) {
  target.name = std::move(name);
  target.condition = fmt::format("defined(__{}__) && defined(__APPLE__)",
                                 triple.starts_with("arm64") ? "aarch64" : "x86_64");
  target.triple = std::move(triple);
  target.system = System::Apple;
  std::erase_if(target.variants, [&](const Variant& variant) { return !contains(variants, variant.name); });
  return target;
}

// Every Mac of this kind has the dot product, so nothing is asked.
Target macos_arm64() {
  Target target = apple(aarch64(), "macos-arm64", "arm64-apple-macos11", {"dotprod"});
  target.variants[0].features.clear();
  target.variants[0].extends.clear();
  return target;
}

Target armv7() {
  return {.name = "armv7",
          .triple = "armv7-unknown-linux-gnueabihf",
          .condition = "defined(__arm__) && defined(__linux__)",
          .variants = {{.name = "neon", .lanes = 4, .l2_bytes = int64_t{256} << 10}},
          .panel = 8};
}

Target riscv64() {
  return {.name = "riscv64",
          .triple = "riscv64-unknown-linux-gnu",
          .cpu = "rv64gc",
          .float_abi = "hard",
          .condition = "defined(__riscv) && __riscv_xlen == 64",
          .variants = {{.name = "scalar"}},
          .panel = 4};
}

Target wasm32() {
  return {.name = "wasm32",
          .triple = "wasm32-unknown-unknown",
          .system = System::Wasm,
          .condition = "defined(__wasm32__)",
          .variants = {{.name = "simd128", .flags = {"-msimd128"}, .lanes = 4}},
          .panel = 8,
          .alignment = 16};
}

// Padding costs flash and RAM, so panels and the alignment are small. There is no cache, or a small one: the
// sizes only bound the blocks that kernels work in.
Target microcontroller(Target target) {
  target.system = System::BareMetal;
  target.panel = 4;
  target.alignment = 8;
  for (Variant& variant : target.variants) {
    variant.l1_bytes = int64_t{4} << 10;
    variant.l2_bytes = int64_t{16} << 10;
  }
  return target;
}

// It is named after its CPU, without that one's options. The triple says which float ABI it has.
Target cortex_m(const std::string& cpu, const std::string& triple, std::string_view macro,
                const Variant& variant) {
  return microcontroller({.name = cpu.substr(0, cpu.find('+')),
                          .triple = triple,
                          .cpu = cpu,
                          .float_abi = triple.ends_with("eabihf") ? "hard" : "soft",
                          .condition = fmt::format("defined({})", macro),
                          .variants = {variant}});
}

Target riscv32() {
  return microcontroller({.name = "riscv32",
                          .triple = "riscv32-unknown-elf",
                          .cpu = "rv32imac",
                          .float_abi = "soft",
                          .condition = "defined(__riscv) && __riscv_xlen == 32",
                          .variants = {{.name = "scalar"}}});
}

// The letter that a RISC-V ABI's name has for the widest floats of an ISA such as "rv32imafc_zba".
std::string riscv_float_letter(std::string_view isa) {
  const std::string_view letters = isa.substr(0, isa.find_first_of("_zxs"));
  if (letters.find_first_of("dg") != std::string_view::npos) return "d";
  return letters.find('f') != std::string_view::npos ? "f" : "";
}

std::vector<std::string> riscv_flags(const Target& target) {
  std::string integers = target.triple.starts_with("riscv32") ? "ilp32" : "lp64";
  if (target.cpu.starts_with("rv32e")) integers += 'e';  // it has half the registers
  std::string floats = target.float_abi == "hard" ? riscv_float_letter(target.cpu) : "";
  if (target.float_abi == "hard" && floats.empty()) floats = "f";  // which the compiler then objects to
  std::vector<std::string> flags = {"-march=" + target.cpu, "-mabi=" + integers + floats};
  if (target.system == System::BareMetal)
    flags.insert(flags.end(), {"-mcmodel=medany", "-msmall-data-limit=0"});
  return flags;
}

#if defined(__x86_64__)
Target host() { return x86_64(); }

#elif defined(__aarch64__)
Target host() { return aarch64(); }

#else
#error "the packager runs on x86-64 and AArch64"
#endif

bool host_has(std::string_view feature) {
  static const uint32_t present = mlpk_cpu_features();
#define MLPK_FEATURE(constant, name, bit) \
  if (feature == (name)) return (present & (constant)) != 0;
  MLPK_CPU_FEATURES(MLPK_FEATURE)
#undef MLPK_FEATURE
  return false;
}

// The host's target with only the best variant that this CPU runs, for either precision.
Target native() {
  Target target = host();
  target.name = "native";
  std::erase_if(target.variants, [](const Variant& variant) { return !host_has_features(variant); });
  target.variants.resize(target.variants[0].bfloat_dot ? 2 : 1);
  return target;
}

Target plain_c() {
  return {.name = "c",
          .triple = host().triple,
          .system = System::PlainC,
          .variants = {{.name = "plain"}},
          .panel = 4,
          .alignment = 8};
}

}  // namespace

std::span<const Target> all_targets() {
  static const std::vector<Target> targets = {
      x86_64(),
      aarch64(),
      native(),
      armv7(),
      riscv64(),
      wasm32(),
      cortex_m("cortex-m0", "thumbv6m-none-eabi", "__ARM_ARCH_6M__", {.name = "scalar"}),
      cortex_m("cortex-m4", "thumbv7em-none-eabihf", "__ARM_ARCH_7EM__", {.name = "dsp"}),
      // Not every Cortex-M7 has double precision.
      cortex_m("cortex-m7+nofp.dp", "thumbv7em-none-eabihf", "__ARM_ARCH_7EM__", {.name = "dsp"}),
      cortex_m("cortex-m33", "thumbv8m.main-none-eabihf", "__ARM_ARCH_8M_MAIN__", {.name = "dsp"}),
      cortex_m("cortex-m55", "thumbv8.1m.main-none-eabihf", "__ARM_FEATURE_MVE",
               {.name = "helium", .lanes = 4, .registers = 8}),
      riscv32(),
      windows_x64(),
      macos_arm64(),
      // macOS reports the state of AVX-512 only once a thread has used it.
      apple(x86_64(), "macos-x64", "x86_64-apple-macos11", {"avx2", "sse2"}),
      // Phones and tablets have the dot product from the A13 on.
      apple(aarch64(), "ios-arm64", "arm64-apple-ios13", {"dotprod", "neon"}),
      android(aarch64(), "android-arm64", "aarch64"),
      android(x86_64(), "android-x64", "x86_64"),
      plain_c(),
  };
  return targets;
}

const Target& find_target(std::string_view name) {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  for (const auto& [other, ours] : kOtherNames) {
    if (other == name)
      fail("there is no target {}\n  did you mean {}?{}", quote(name), quote(ours),
           list_line("targets", names));
  }
  fail("there is no target {}{}", quote(name), suggest_and_list(name, names, "targets"));
}

const Target& default_target() { return find_target(host().name); }

bool host_has_features(const Variant& variant) { return std::ranges::all_of(variant.features, host_has); }

Target with_precision(Target target, bool bfloat16) {
  if (!bfloat16) std::erase_if(target.variants, [](const Variant& variant) { return variant.bfloat_dot; });
  if (target.name == "native") target.variants.resize(1);
  return target;
}

bool is_small(const Target& target) {
  return target.triple.starts_with("thumb") || contains(target.variants, 1, &Variant::lanes);
}

// Half of the second level, which is all that many processors of a variant have. In WebAssembly the address
// of a line that a strip does not hold could lie below zero.
int64_t strip_cache_bytes(const Target& target) {
  return is_small(target) || target.system == System::Wasm ? 0 : target.variants.back().l2_bytes / 2;
}

Target without_vectors(Target target) {
  const Variant& plainest = target.variants.back();
  target.variants = {{.name = "scalar", .l1_bytes = plainest.l1_bytes, .l2_bytes = plainest.l2_bytes}};
  return target;
}

Target with_overrides(Target target, const std::string& cpu, const std::string& float_abi) {
  MLPK_ASSERT(!target.cpu.empty());
  if (cpu.empty() && float_abi.empty()) return target;
  if (!cpu.empty()) target.cpu = cpu;
  if (!float_abi.empty()) target.float_abi = float_abi;
  if (target.triple.starts_with("thumb")) {
    target.triple = target.triple.substr(0, target.triple.rfind('-')) +
                    (target.float_abi == "hard" ? "-eabihf" : "-eabi");
    target.condition.clear();
  }
  return target;
}

int64_t largest_array(const Target& target) {
  const std::string_view processor = std::string_view(target.triple).substr(0, target.triple.find('-'));
  return processor.ends_with("64") ? INT64_MAX : INT32_MAX;
}

std::vector<std::string> machine_flags(const Target& target) {
  if (target.system == System::Wasm) return {"-mbulk-memory"};
  if (target.triple.starts_with("armv7"))
    return {"-march=armv7-a", "-mfpu=neon", "-mfloat-abi=hard", "-marm"};
  if (target.triple.starts_with("aarch64") && is_android(target.triple)) return {"-ffixed-x18"};
  if (target.cpu.empty()) return {};
  if (target.triple.starts_with("riscv")) return riscv_flags(target);
  std::string cpu = target.cpu;
  const size_t strict = cpu.find(kStrictAlignment);
  if (strict != std::string::npos) cpu.erase(strict, kStrictAlignment.size());
  // No enum crosses the ABI, but GNU ld warns unless their size is that of arm-none-eabi-gcc.
  std::vector<std::string> flags = {"-mcpu=" + cpu, "-mthumb", "-mfloat-abi=" + target.float_abi,
                                    "-fshort-enums"};
  if (strict != std::string::npos) flags.emplace_back("-mno-unaligned-access");
  return flags;
}

}  // namespace mlpk::target
