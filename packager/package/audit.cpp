#include "packager/package/audit.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/base/triple.h"
#include "formats/package/descriptor.h"
#include "packager/toolchain/object.h"

namespace mlpk::package {
namespace {

using toolchain::ObjectSymbol;

// libgcc names its helpers by operation and machine mode: __udivti3, __truncsfhf2, __floatundisf.
bool is_arithmetic_helper(std::string_view name) {
  constexpr auto kModes = std::to_array<std::string_view>({"si", "di", "ti", "hf", "bf", "sf", "df", "tf"});
  if (!name.starts_with("__")) return false;
  // Arm has names of its own, among which only those for memory and for unwinding are no arithmetic.
  if (name.starts_with("__aeabi_"))
    return !name.starts_with("__aeabi_mem") && !name.starts_with("__aeabi_unwind");
  if (name.back() >= '2' && name.back() <= '4') name.remove_suffix(1);
  return std::ranges::any_of(kModes, [&](std::string_view mode) { return name.ends_with(mode); });
}

bool may_be_undefined(std::string_view name, const manifest::Target& target) {
  if (name == "getauxval") return target.triple.starts_with("aarch64");
  if (name == "sysctlbyname") return is_ios(target.triple);
  if (name.starts_with("__aeabi_unwind_cpp_pr"))
    return is_linux(target.triple);  // Arm's unwind tables name it
  // Every WebAssembly linker defines these.
  if (name == "__stack_pointer" || name == "__indirect_function_table")
    return target.triple.starts_with("wasm");
  return name == "memcpy" || name == "memmove" || name == "memset" || is_arithmetic_helper(name) ||
         name == "_GLOBAL_OFFSET_TABLE_";  // which every linker defines
}

std::string symbol_text(const manifest::Symbol& symbol) {
  return fmt::format("{} ({}{})", quote(symbol.name), symbol.hidden ? "hidden " : "",
                     value::key_of(symbol.kind));
}

std::string symbol_differences(const manifest::Manifest& manifest, const manifest::Target& target,
                               const std::vector<manifest::Symbol>& defined) {
  const auto key = [](const manifest::Symbol& one) {
    return std::tie(one.name, one.kind, one.target, one.hidden);
  };
  const auto order = [&](const manifest::Symbol& a, const manifest::Symbol& b) { return key(a) < key(b); };
  const std::set is_defined(defined.begin(), defined.end(), order);
  const std::set is_listed(manifest.symbols.begin(), manifest.symbols.end(), order);
  std::string lines;
  for (const manifest::Symbol& symbol : manifest.symbols) {
    if (symbol.target != target.name || is_defined.contains(symbol)) continue;
    lines += fmt::format("\n  the symbol {} is listed, but not defined", symbol_text(symbol));
  }
  for (const manifest::Symbol& symbol : defined) {
    if (is_listed.contains(symbol)) continue;
    lines += fmt::format("\n  the symbol {} is defined, but not listed", symbol_text(symbol));
  }
  return lines;
}

std::string descriptor_differences(const Bytes& code, const std::string& path,
                                   const manifest::Manifest& manifest, const manifest::Target& target) {
  const auto agrees = [&](const manifest::Descriptor& descriptor) {
    return descriptor.name == manifest.name && descriptor.target == target.name &&
           descriptor.functions == manifest.functions && descriptor.build_id == target.build_id;
  };
  if (std::ranges::any_of(find_descriptors(code, path), agrees)) return {};
  return fmt::format("\n  {} does not describe itself as the manifest does", quote(path));
}

std::string export_differences(const Bytes& code, const std::string& path,
                               const std::vector<manifest::Symbol>& defined) {
  std::set<std::string> exported;
  for (const ObjectSymbol& symbol : toolchain::read_object(code, path).symbols) {
    if (symbol.kind != ObjectSymbol::Kind::Undefined) exported.insert(symbol.name);
  }
  std::set<std::string> expected;
  for (const manifest::Symbol& symbol : defined) {
    if (!symbol.hidden) expected.insert(symbol.name);
  }
  return exported == expected ? ""
                              : fmt::format("\n  {} exports other symbols than the library", quote(path));
}

}  // namespace

Audit audit(std::span<const toolchain::Object> objects, const std::string& name,
            const manifest::Target& target, std::span<const manifest::MemberPackage> members) {
  Audit result;
  const auto report = [&](const std::string& object, const std::string& violation) {
    result.violations += fmt::format("\n  {} {}", printable(object), violation);
  };
  std::map<std::string, manifest::Symbol> defined;
  std::map<std::string, std::string> needed_by;
  for (const toolchain::Object& object : objects) {
    const toolchain::ObjectFacts facts = toolchain::read_object(object.bytes, printable(object.name));
    result.code_bytes += facts.code_bytes;
    for (const std::string& section : facts.mutable_sections) {
      report(object.name, "has mutable data or a constructor in " + printable(section));
    }
    for (const ObjectSymbol& symbol : facts.symbols) {
      if (symbol.kind == ObjectSymbol::Kind::Undefined) {
        needed_by.emplace(symbol.name, object.name);
        continue;
      }
      const auto is_owner = [&](const auto& member) { return symbol.name.starts_with(member.name + "_"); };
      if (!symbol.name.starts_with(name + "_") && std::ranges::none_of(members, is_owner)) {
        report(object.name,
               fmt::format("defines {}, which lacks the prefix {}_", quote(symbol.name), printable(name)));
      }
      const bool is_code = symbol.kind == ObjectSymbol::Kind::Function;
      result.sizes[symbol.name] = symbol.size;
      const manifest::Symbol entry = {
          .name = symbol.name,
          .kind = is_code ? manifest::SymbolKind::Function : manifest::SymbolKind::Data,
          .target = target.name,
          .hidden = symbol.hidden};
      if (!defined.emplace(symbol.name, entry).second)
        report(object.name, "defines " + quote(symbol.name) + " again");
    }
  }
  for (const auto& [symbol, object] : needed_by) {
    if (defined.contains(symbol) || may_be_undefined(symbol, target)) continue;
    report(object, "needs " + quote(symbol) + " from outside");
  }
  for (auto& [symbol, entry] : defined) result.symbols.push_back(std::move(entry));
  return result;
}

void verify_target(const PackageFile& package, const manifest::Target& target) {
  const manifest::Manifest& manifest = package.manifest();
  const std::string& library_path = target.weights.path;
  const std::vector<toolchain::Object> objects =
      toolchain::read_library(package.member(library_path).content, library_path);
  const Audit found = audit(objects, manifest.name, target, manifest.members);

  std::string problems = found.violations + symbol_differences(manifest, target, found.symbols);
  if (sha256(package.weights(target)) != target.weights.sha256)
    problems += "\n  the weights have another digest";
  for (const auto& file : manifest.files) {
    if (file->target != target.name || !file.is<manifest::CodeFile>()) continue;
    const Bytes& content = package.member(file->path).content;
    if (file.is<manifest::ObjectFile>()) {
      const auto is_same = [&](const toolchain::Object& object) {
        return object.bytes.text().starts_with(content.text());  // Apple's format pads its members
      };
      if (std::ranges::none_of(objects, is_same)) problems += "\n  the library lacks " + quote(file->path);
    } else {
      problems += descriptor_differences(content, file->path, manifest, target);
    }
    if (file.is<manifest::LoadableFile>()) problems += export_differences(content, file->path, found.symbols);
  }
  if (!problems.empty()) {
    fail("{}: the code for {} does not agree with the manifest{}", package.origin(), printable(target.name),
         problems);
  }
}

}  // namespace mlpk::package
