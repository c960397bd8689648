#include "cli/build/keys.h"

#include <algorithm>
#include <filesystem>

#include "formats/base/paths.h"
#include "packager/compose/by_function.h"
#include "packager/import/values.h"

namespace mlpk::cli {
namespace {

using Map = std::map<std::string, std::string>;

constexpr const char* kSpecName = "mlpack.yaml";

Values as_flags(const Map& map) {
  Values texts;
  for (const auto& [name, value] : map) texts.push_back(fmt::format("{}={}", name, value));
  return texts;
}

void fill(Value& flag, const Value& key) {
  if (!flag) flag = key;
}

void fill(Values& flag, const Values& key) {
  if (flag.empty()) flag = key;
}

void fill(Values& flag, const std::optional<std::variant<std::string, Map>>& key) {
  if (!key) return;
  const auto* text = std::get_if<std::string>(&*key);
  fill(flag, text != nullptr ? Values{*text} : as_flags(std::get<Map>(*key)));
}

void fill_by_name(Values& flag, Map key) {
  std::erase_if(key, [&](const auto& entry) {
    return std::ranges::any_of(flag,
                               [&](const std::string& text) { return text.starts_with(entry.first + "="); });
  });
  for (std::string& text : as_flags(key)) flag.push_back(std::move(text));
}

void fill_machine(TargetArguments& machine, const compose::SpecFile& file) {
  const spec::PackageSpec& spec = file.spec;
  for (size_t i = 0; i < spec.targets.size(); ++i)
    file.root()["targets"].item(i).around([&] { return target::find_target(spec.targets[i]); });
  fill(machine.targets, spec.targets);
  fill(machine.variants, spec.variants);
  fill(machine.cpus, spec.cpu);
  fill(machine.float_abis, spec.float_abi);
  fill(machine.max_ram, spec.max_ram);
  fill(machine.max_flash, spec.max_flash);
  fill(machine.weights_section, spec.weights_section);
  machine.scalar = machine.scalar || spec.scalar;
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

void move_test_vectors(const Values& texts, spec::PackageSpec& spec) {
  Values publics;
  for (const auto& [name, function] : spec.functions) {
    if (!function.internal) publics.push_back(name);
  }
  for (const std::string& text : texts) {
    const auto [function, path] =
        compose::for_function(text, publics, "with several functions --test-vector takes FUNCTION=FILE");
    spec.functions.at(publics[function]).test_vectors.push_back(std::filesystem::absolute(path));
  }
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

BuildArguments with_keys(BuildArguments flags, compose::SpecFile& file) {
  const spec::PackageSpec& spec = file.spec;
  const auto path = [&](const Value& text) { return text ? Value(file.resolve(*text)) : std::nullopt; };
  Map constants = spec.constants;
  for (auto& [input, text] : constants) {
    if (!import::parse_number(text)) text = file.existing(text, file.root()["constants"][input]);
  }
  fill_by_name(flags.constants, constants);
  fill_by_name(flags.shapes, spec.shapes);
  fill_by_name(flags.dims, spec.dims);
  fill_by_name(flags.states, spec.states);
  Map bounds;
  for (const auto& [value, most] : spec.bounds) bounds[value] = std::to_string(most);
  for (std::string& text : flags.bounds) {
    if (text.find('=') == std::string::npos) text = fmt::format("{}={}", import::kEveryValue, text);
  }
  fill_by_name(flags.bounds, bounds);
  fill_machine(flags.machine, file);
  fill(flags.name, spec.name);
  fill(flags.stream, spec.stream);
  fill(flags.output, path(spec.output));
  fill(flags.depfile, path(spec.depfile));
  fill(flags.dump_ir, path(spec.dump_ir));
  fill(flags.optimize, std::string(value::key_of(spec.optimize)));
  if (spec.weights) fill(flags.weights, std::string(value::key_of(*spec.weights)));
  if (spec.precision) fill(flags.precision, std::string(value::key_of(*spec.precision)));
  if (spec.quantize) fill(flags.quantize, std::string(value::key_of(*spec.quantize)));
  fill(flags.calibration, calibration_data(file));
  fill(flags.max_error, spec.max_error);
  if (spec.header) fill(flags.reading.header, *spec.header ? "yes" : "no");
  fill(flags.reading.decimal, spec.decimal);
  fill(flags.reading.columns, spec.columns);
  fill(flags.reading.integers, spec.integers);
  fill(flags.reading.raw_type, spec.raw_type);
  if (spec.hop) fill(flags.reading.hop, std::to_string(*spec.hop));
  flags.integer_io = flags.integer_io || spec.integer_io;
  if (spec.pictures) fill(flags.pictures, *spec.pictures ? "yes" : "no");
  fill(flags.disabled_passes, spec.disabled_passes);
  fill(flags.schedules, spec.schedules);
  if (spec.jobs) fill(flags.jobs, std::to_string(*spec.jobs));
  if (spec.test_tolerance) fill(flags.test_tolerance, fmt::format("{}", *spec.test_tolerance));
  for (const spec::Binding binding : spec.bindings) flags.bindings.emplace_back(value::key_of(binding));
  flags.no_vectors = flags.no_vectors || (!spec.vectors && flags.test_vectors.empty());
  flags.check = flags.check || spec.check;
  move_test_vectors(flags.test_vectors, file.spec);
  return flags;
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

void blame(const UsageError& error, const BuildArguments& flags, const compose::SpecFile& file) {
  const TargetArguments& machine = flags.machine;
  const std::map<std::string_view, bool> is_replaced = {
      {"bounds", !flags.bounds.empty()},
      {"constants", !flags.constants.empty()},
      {"cpu", !machine.cpus.empty()},
      {"dims", !flags.dims.empty()},
      {"disabled_passes", !flags.disabled_passes.empty()},
      {"float_abi", !machine.float_abis.empty()},
      {"jobs", flags.jobs.has_value()},
      {"max_error", flags.max_error.has_value()},
      {"max_flash", !machine.max_flash.empty()},
      {"max_ram", !machine.max_ram.empty()},
      {"name", flags.name.has_value()},
      {"schedules", !flags.schedules.empty()},
      {"shapes", !flags.shapes.empty()},
      {"states", !flags.states.empty()},
      {"test_tolerance", flags.test_tolerance.has_value()},
      {"variants", !machine.variants.empty()},
      {"weights_section", machine.weights_section.has_value()}};
  const auto key = is_replaced.find(compose::first_key_in(error.what()));
  if (key == is_replaced.end() || key->second || !file.root().has(key->first)) throw error;
  throw Error(file.root().locate_flags(error.what()));
}

}  // namespace mlpk::cli
