#include "cli/build/keys.h"

#include <algorithm>
#include <filesystem>

#include "formats/base/paths.h"
#include "packager/import/values.h"

namespace mlpk::cli {
namespace {

using value::Node;

constexpr const char* kSpecName = "mlpack.yaml";

// The values with which the flag would be given.
Values texts_of(const Node& key) {
  switch (key.kind) {
    case Node::Kind::Bool: return {key.integer != 0 ? "yes" : "no"};
    case Node::Kind::Int: return {std::to_string(key.integer)};
    case Node::Kind::Float: return {fmt::format("{}", key.real)};
    case Node::Kind::String: return {key.text};
    case Node::Kind::Object:
      return mapped<std::string>(key.items,
                                 [](const Node& item) { return item.key + "=" + texts_of(item)[0]; });
    default: return mapped<std::string>(key.items, &Node::text);
  }
}

// Gives whether the command line had left the flag out.
bool fill(const Flag& flag, const Node& key, bool is_map) {
  if (bool* const* on = std::get_if<bool*>(&flag.into)) return !std::exchange(**on, **on || key.integer != 0);
  const Values texts = texts_of(key);
  if (Value* const* value = std::get_if<Value*>(&flag.into))
    return !std::exchange(**value, (*value)->value_or(texts[0]));

  // A flag replaces the whole of a list, but of a map only the entry of its name.
  Values& values = *std::get<Values*>(flag.into);
  const Values given = values;
  for (size_t i = 0; i < texts.size(); ++i) {
    const auto replaces = [&](const std::string& text) {
      return !is_map || text.starts_with(key.items[i].key + "=");
    };
    if (std::ranges::none_of(given, replaces)) values.push_back(texts[i]);
  }
  return given.empty();
}

// A path follows the last of the names before it, and is relative to the file.
Values calibration_data(const compose::SpecFile& file) {
  if (!file.spec.calibrate) return {};
  const auto* one = std::get_if<std::string>(&*file.spec.calibrate);
  return mapped<std::string>(
      one != nullptr ? Values{*one} : std::get<Values>(*file.spec.calibrate), [&](const std::string& text) {
        const size_t start = path_exists(file.resolve(text)) ? 0 : text.rfind('=') + 1;
        const std::string value = text.substr(start);
        return import::parse_number(value)
                   ? text
                   : text.substr(0, start) + file.existing(value, file.root()["calibrate"]);
      });
}

// The keys that stand for flags, with their paths as the process opens them.
Node resolved_keys(const compose::SpecFile& file) {
  spec::PackageSpec spec = file.spec;
  for (auto& [input, text] : spec.constants) {
    if (!import::parse_number(text)) text = file.existing(text, file.root()["constants"][input]);
  }
  for (size_t i = 0; i < spec.targets.size(); ++i)
    file.root()["targets"].item(i).around([&] { return target::find_target(spec.targets[i]); });
  for (Value* path : {&spec.output, &spec.depfile, &spec.dump_ir}) {
    if (*path) *path = file.resolve(**path);
  }
  spec.calibrate = calibration_data(file);
  spec.features.reset();  // add_keys() takes them as they are
  return to_node(spec);
}

}  // namespace

Value find_spec(const Values& models) {
  if (models.empty()) return path_exists(kSpecName) ? Value(kSpecName) : std::nullopt;
  for (const std::string& path : models) {
    const std::filesystem::path inside = std::filesystem::path(path) / kSpecName;
    const bool is_folder = path_exists(inside);
    if (!is_folder && path_extension(path) != ".yaml" && path_extension(path) != ".yml") continue;
    if (models.size() > 1)
      misuse("{} describes a whole package, so it stands alone\n  list the models in it", path);
    return is_folder ? inside.string() : path;
  }
  return std::nullopt;
}

KeyNames fill_from_keys(BuildArguments& arguments, const compose::SpecFile& file) {
  const Node keys = resolved_keys(file);
  KeyNames alone;
  for (const Flag& flag : build_flags(arguments)) {
    const auto [name, is_map] = compose::key_for(split(flag.names, ",").back());
    if (const Node* key = keys.find(name); key != nullptr && fill(flag, *key, is_map)) alone.insert(name);
  }
  // The languages of both are added.
  for (const spec::Binding binding : file.spec.bindings)
    arguments.bindings.emplace_back(value::key_of(binding));
  if (!file.spec.vectors && arguments.test_vectors.empty()) arguments.no_vectors = true;
  return alone;
}

void add_keys(compose::SpecFile& file, package::BuildRequest& request) {
  const spec::BuildOptions& flags = request.options;
  int tasks = 0;
  for (auto& [name, function] : file.spec.functions) {
    if (!function.task) continue;
    ++tasks;
    if (flags.task) function.task->kind = flags.task;
    if (flags.context) function.task->context = flags.context;
    if (flags.onnx) function.task->onnx = flags.onnx;
  }
  if (tasks != 1 && (flags.task || flags.context || flags.onnx))
    misuse("--task, --context and --onnx are for one task, and {} has {}", file.path(), tasks);
  request.version = file.spec.version;
  request.description = file.spec.description;
  request.license = file.spec.license;
  for (const auto& [input, choices] : file.spec.preprocessing) {
    spec::Preprocessing& given = request.options.preprocessing[input];
    given = overridden(choices, given);
  }
  if (file.spec.features && request.options.features.empty()) {
    const auto* list = std::get_if<Values>(&*file.spec.features);
    request.options.features = list != nullptr
                                   ? std::map<std::string, Values>{{std::string(kEveryInput), *list}}
                                   : std::get<1>(*file.spec.features);
  }
}

void blame(const UsageError& error, const KeyNames& alone, const compose::SpecFile& file) {
  const std::string_view key = compose::first_key_in(error.what());
  if (!alone.contains(key) || !file.root().has(key)) throw error;
  throw Error(file.root().locate_flags(error.what()));
}

}  // namespace mlpk::cli
