#include "packager/package/consumer_files.h"

#include "formats/error.h"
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

std::string spaced(std::span<const std::string> words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : " ") + word;
  return text;
}

std::string processor(const manifest::Target& target) {
  return target.triple.substr(0, target.triple.find('-'));
}

Item pkg_config_file(const std::string& module, const std::string& name, const manifest::Target& target) {
  const std::string text = fill(package_template("package.pc"), {{"NAME", name}, {"TARGET", target.name}});
  return make_item<manifest::BuildFile>(fmt::format("pkgconfig/{}.pc", module), {Bytes(text)}, target.name);
}

}  // namespace

std::vector<Item> discovery_files(const manifest::Manifest& manifest) {
  std::vector<Item> items = {pkg_config_file(manifest.name, manifest.name, manifest.targets[0])};
  std::vector<std::string> targets;
  std::vector<std::string> processors;
  for (const manifest::Target& target : manifest.targets) {
    targets.push_back(target.name);
    processors.push_back(processor(target));
    if (manifest.targets.size() > 1) {
      items.push_back(pkg_config_file(manifest.name + "-" + target.name, manifest.name, target));
    }
  }
  const std::string config =
      fill(package_template("Config.cmake"),
           {{"NAME", manifest.name}, {"TARGETS", spaced(targets)}, {"PROCESSORS", spaced(processors)}});
  items.push_back(
      make_item<manifest::BuildFile>(fmt::format("cmake/{}Config.cmake", manifest.name), {Bytes(config)}));
  return items;
}

std::string makefile(const std::string& name, const manifest::Target& target, int64_t alignment,
                     std::span<const emit::SourceFile> sources) {
  std::string stems;
  std::string variant_flags;
  for (const emit::SourceFile& source : sources) {
    if (!source.name.ends_with(".c")) continue;
    stems += " \\\n  " + path_stem(source.name);
    if (source.flags.empty()) continue;
    variant_flags +=
        fmt::format("$(OUT)/{}.o: VARIANT_FLAGS = {}\n", path_stem(source.name), spaced(source.flags));
  }
  return fill(package_template("Makefile"), {{"NAME", name},
                                             {"PROCESSOR", processor(target)},
                                             {"FLAGS", spaced(toolchain::common_flags())},
                                             {"STEMS", stems},
                                             {"VARIANT_FLAGS", variant_flags},
                                             {"ALIGNMENT", std::to_string(alignment)},
                                             {"WEIGHTS_SIZE", std::to_string(target.weights.size)}});
}

std::string with_weights_offset(const std::string& makefile, int64_t offset) {
  return fill(makefile, {{"WEIGHTS_OFFSET", std::to_string(offset)}});
}

}  // namespace mlpk::package
