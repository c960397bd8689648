#include "packager/package/consumer_files.h"

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/triple.h"
#include "packager/toolchain/compiler.h"

namespace mlpk {
std::string_view package_template(std::string_view name);
}

namespace mlpk::package {
namespace {

using Values = std::initializer_list<std::pair<std::string_view, std::string>>;

// Replaces each @KEY@.
std::string fill(std::string_view pattern, Values values) {
  std::string text(pattern);
  for (const auto& [key, value] : values) {
    const std::string marker = fmt::format("@{}@", key);
    for (size_t at = text.find(marker); at != std::string::npos; at = text.find(marker, at + value.size())) {
      text.replace(at, marker.size(), value);
    }
  }
  return text;
}

bool is_arm32(const manifest::Target& target) {
  return target.triple.starts_with("thumb") || target.triple.starts_with("armv7");
}

// As CMake names it, but aarch64 for arm64.
std::string processor(const manifest::Target& target) {
  if (is_arm32(target)) return "arm";
  return target.triple.starts_with("arm64") ? "aarch64" : target.triple.substr(0, target.triple.find('-'));
}

// Make's patterns for what `cc -dumpmachine` prints. One GCC serves both widths of RISC-V.
std::string machine_patterns(const manifest::Target& target) {
  if (is_arm32(target)) return "arm-% armv% thumb%";
  if (target.triple.starts_with("arm64")) return "aarch64-% arm64-%";
  return target.triple.starts_with("riscv") ? "riscv%" : processor(target) + "-%";
}

// "linux-x86_64", or the processor alone where there is no operating system.
std::string platform(const manifest::Target& target) {
  for (const auto& [word, system] : {std::pair{"-android", "android-"},
                                     {"-ios", "ios-"},
                                     {"-linux", "linux-"},
                                     {"-windows", "windows-"},
                                     {"-apple", "darwin-"}}) {
    if (target.triple.find(word) != std::string::npos) return system + processor(target);
  }
  return processor(target);
}

// Lines of assembly around the weights' bytes, as words for the shell.
std::string symbol_directives(const toolchain::DataSymbol& symbol, const std::string& triple) {
  using toolchain::Format;
  const Format format = toolchain::format_of(triple);
  const std::string name = (format == Format::MachO ? "_" : "") + symbol.name;
  const std::string section = symbol.section.empty() ? ".rodata." + name : symbol.section;
  // Allocated and large, as a number, since older assemblers have no letter for the latter.
  const char* flags = section.starts_with(".lrodata.") ? "0x10000002" : "a";
  std::string opening =
      fmt::format("'.section {0},\"{2}\"' '.hidden {1}' '.type {1},%object'", section, name, flags);
  std::string closing = fmt::format("'.size {},{}'", name, symbol.size);
  if (format == Format::Elf) {
    closing += " '.section .note.GNU-stack,\"\",%progbits'";
  } else if (format == Format::Wasm) {
    opening = fmt::format("'.section {},\"\",@' '.hidden {}'", section, name);
  } else {
    opening = format == Format::Coff ? "'.section .rdata,\"dr\"'"
                                     : fmt::format("'.const' '.private_extern {}'", name);
    closing.clear();
  }
  // To GNU as, a count of 0 means all the rest.
  const std::string bytes =
      symbol.size == 0 ? "" : fmt::format(" '.incbin \"$<\",{},{}'", symbol.offset, symbol.size);
  return fmt::format("{0} \\\n\t  '.balign {1}' '.globl {2}' '{2}:'{3} \\\n\t  {4}", opening,
                     symbol.alignment, name, bytes, closing);
}

std::string weights_directives(const toolchain::DataSymbol& weights, const std::string& triple) {
  std::string words =
      joined(toolchain::defined_symbols(weights), " \\\n\t  ",
             [&](const toolchain::DataSymbol& symbol) { return symbol_directives(symbol, triple); });
  return toolchain::branch_protection(triple) ? words + " $(MARK)" : words;
}

Item pkg_config_file(const std::string& module, const std::string& name, const manifest::Target& target) {
  // With -L, a library that is called like one that compilers add by themselves would take its place.
  constexpr std::string_view kSystemLibraries = " atomic c dl gcc gcc_eh gcc_s m pthread rt unwind util ";
  const bool hides = kSystemLibraries.find(' ' + name + ' ') != std::string_view::npos;
  const std::string text = fill(package_template("package.pc"),
                                {{"LIBS", hides ? "${libdir}/lib@NAME@.a" : "-L${libdir} -l@NAME@"},
                                 {"NAME", name},
                                 {"TARGET", target.name}});
  return make_item<manifest::BuildFile>(fmt::format("pkgconfig/{}.pc", module), {Bytes(text)}, target.name);
}

}  // namespace

std::vector<Item> discovery_files(const manifest::Manifest& manifest) {
  std::vector<Item> items = {pkg_config_file(manifest.name, manifest.name, manifest.targets[0])};
  for (const manifest::Target& target : manifest.targets) {
    if (manifest.targets.size() > 1) {
      items.push_back(pkg_config_file(manifest.name + "-" + target.name, manifest.name, target));
    }
  }
  const std::string config =
      fill(package_template("Config.cmake"), {{"NAME", manifest.name},
                                              {"TARGETS", joined(names_of(manifest.targets), " ")},
                                              {"PROCESSORS", joined(manifest.targets, " ", platform)}});
  items.push_back(
      make_item<manifest::BuildFile>(fmt::format("cmake/{}Config.cmake", manifest.name), {Bytes(config)}));
  return items;
}

std::string makefile(const std::string& name, const manifest::Target& target,
                     const toolchain::DataSymbol& weights, bool weights_in_c,
                     std::span<const SourceFile> sources) {
  std::string stems;
  std::string variant_flags;
  for (const SourceFile& source : sources) {
    if (!source.name.ends_with(".c")) continue;
    stems += " \\\n  " + path_stem(source.name);
    if (source.flags.empty()) continue;
    variant_flags +=
        fmt::format("$(OUT)/{}.o: VARIANT_FLAGS = {}\n", path_stem(source.name), joined(source.flags, " "));
  }
  if (!target.flags.empty()) variant_flags += fmt::format("MACHINE_FLAGS = {}\n", joined(target.flags, " "));
  // Plain C may be compiled for firmware, which has no unwinder.
  std::vector<std::string> flags = toolchain::common_flags(target.triple);
  if (std::erase(flags, toolchain::kUnwindFlag) > 0)
    variant_flags += fmt::format("FLAGS += {}\n", toolchain::kUnwindFlag);
  if (const auto protection = toolchain::branch_protection(target.triple)) {
    variant_flags += fmt::format(
        "FLAGS += {}\nMARK = '.section .note.gnu.property,\"a\",%note' '.balign 8' '.long 4,16,5' '.asciz "
        "\"GNU\"' "
        "'.long {:#x},4,3,0'\n",
        protection->flag, protection->property);
  }
  return fill(package_template("Makefile"),
              {{"WEIGHTS_RULES", weights_in_c ? "" : std::string(package_template("weights.mk"))},
               {"DIRECTIVES", weights_directives(weights, target.triple)},
               {"NAME", name},
               {"MACHINES", machine_patterns(target)},
               {"FLAGS", joined(flags, " ")},
               {"STEMS", stems},
               {"VARIANT_FLAGS", variant_flags},
               {"WEIGHTS_SIZE", std::to_string(target.weights.size)}});
}

std::string weights_source(const toolchain::DataSymbol& symbol, const Chunks& weights) {
  constexpr size_t kBytesPerLine = 24;
  std::string values;
  size_t count = 0;
  for (const Bytes& chunk : weights) {
    for (const std::byte byte : chunk.span()) {
      if (count++ % kBytesPerLine == 0) values += '\n';
      values += std::to_string(static_cast<int>(byte));
      values += ',';
    }
  }
  return fill(package_template("weights.c.in"),
              {{"SYMBOL", symbol.name},
               {"SIZE", std::to_string(std::max<size_t>(count, 1))},
               {"ALIGNMENT", std::to_string(symbol.alignment)},
               {"SECTION", symbol.section.empty() ? "" : fmt::format(", section(\"{}\")", symbol.section)},
               {"VALUES", count == 0 ? "0" : values}});
}

std::string with_weights_offset(const std::string& makefile, int64_t offset) {
  return fill(makefile, {{"WEIGHTS_OFFSET", std::to_string(offset)}});
}

}  // namespace mlpk::package
