#include "cli/build/arguments.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "cli/new_package.h"
#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/paths.h"
#include "formats/base/processors.h"
#include "formats/base/suggest.h"
#include "formats/data/csv.h"
#include "formats/data/tensor_file.h"
#include "packager/lower/choice.h"

namespace mlpk::cli {
namespace {

// NAME=VALUE flags by name. `form` shows one, and ends with FILE if the values are paths.
// A model's names may hold '=', so the split is at the last one. A path may hold one too, so for a file it is
// at the first one that leaves a file that exists.
std::map<std::string, std::string> assignments(const Values& texts, std::string_view flag,
                                               std::string_view form) {
  std::map<std::string, std::string> result;
  for (const std::string& text : texts) {
    size_t split = text.rfind('=');
    if (split == std::string::npos || split == 0) misuse("{} takes {}, but has {}", flag, form, quote(text));
    for (size_t at = text.find('='); form.ends_with("FILE") && at < split; at = text.find('=', at + 1)) {
      if (path_exists(text.substr(at + 1))) split = at;
    }
    if (!result.emplace(text.substr(0, split), text.substr(split + 1)).second) {
      misuse("{} names {} twice", flag, quote(text.substr(0, split)));
    }
  }
  return result;
}

// A name that holds a comma or an equals sign goes in double quotes.
std::map<std::string, Values> parse_features(const Values& texts) {
  std::map<std::string, Values> features;
  for (const std::string& text : texts) {
    const size_t equals = text.find_first_of("=,\"");
    const bool is_named = equals != std::string::npos && text[equals] == '=';
    const std::string input(is_named ? text.substr(0, equals) : kEveryInput);
    const Values names = split_list(is_named ? text.substr(equals + 1) : text, "--features");
    if (names.empty()) misuse("--features takes names, as in --features age,height");
    if (!features.emplace(input, names).second)
      misuse("--features is given twice{}",
             is_named ? " for " + quote(input) : "\n  for several inputs, write INPUT=a,b,c");
  }
  return features;
}

template <class Enum>
std::optional<Enum> one_of(const Value& text, std::string_view flag, std::initializer_list<Enum> choices) {
  if (!text) return std::nullopt;
  const auto key = [](Enum choice) { return std::string(value::key_of(choice)); };
  check_choice(*text, flag, mapped<std::string>(choices, key));
  return *std::ranges::find(choices, *text, key);
}

double parse_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  const double share =
      parse_all<double>(trimmed(text.substr(0, text.size() - (is_percent ? 1 : 0)))).value_or(0) /
      (is_percent ? 100 : 1);
  if (!(share > 0 && (is_percent ? std::isfinite(share) : share < 1)))
    misuse("--max-error takes a share above 0, as in 2% or 0.02, but has {}", quote(text));
  return share;
}

void read_calibration(const BuildArguments& arguments, spec::BuildOptions& options) {
  options.quantize = one_of(arguments.quantize, "--quantize", {spec::ActivationFormat::Int8});
  options.integer_io = arguments.integer_io;
  if (arguments.max_error) options.max_error = parse_share(*arguments.max_error);
  if (options.integer_io && !options.quantize)
    misuse("--integer-io is for --quantize int8, which is missing");
  if (arguments.calibration.empty()) {
    if (options.quantize)
      misuse(
          "--quantize needs data to find ranges with\n  give about 100 real inputs with --calibrate PATH, or "
          "use --weights int8, which needs none");
    const ReadingArguments& files = arguments.reading;
    if (files.header || files.decimal || files.columns || files.integers || files.raw_type || files.hop)
      misuse(
          "--header, --decimal, --columns, --integers, --raw-type and --hop say how to read samples, but "
          "--calibrate is missing");
    if (options.max_error) misuse("--max-error is measured on data, but --calibrate is missing");
    return;
  }
  if (!options.quantize && !options.weights)
    misuse("--calibrate is for --quantize or --weights, and neither is given");
  if (options.precision == spec::Precision::Bf16) misuse("--precision bf16 does not go with --calibrate");
  if (options.quantize &&
      (options.weights == spec::WeightFormat::F16 || options.weights == spec::WeightFormat::Bf16))
    misuse("--quantize int8 goes with --weights int8 or int4, and not with floats");
}

spec::BuildOptions recorded_options(const BuildArguments& arguments) {
  spec::BuildOptions options{.shapes = assignments(arguments.shapes, "--shape", "INPUT=1x3x224x224"),
                             .dims = assignments(arguments.dims, "--dim", "NAME=4 or NAME=1..512"),
                             .states = assignments(arguments.states, "--state", "OUTPUT=INPUT"),
                             .vectors = !arguments.no_vectors,
                             .scalar = arguments.machine.scalar,
                             .variants = arguments.machine.variants,
                             .disabled_passes = arguments.disabled_passes,
                             .preprocessing = parse_preprocessing(arguments.reading.preprocessing),
                             .features = parse_features(arguments.features)};
  for (const auto& [name, text] : assignments(arguments.bounds, "--bound", "MAX or VALUE=MAX"))
    options.bounds[name] = parse_integer(text, "--bound", 1, import::kMaxBound);
  using enum spec::Optimize;
  options.optimize = one_of(arguments.optimize, "--optimize", {Speed, Size}).value_or(Speed);
  using enum spec::WeightFormat;
  options.weights = one_of(arguments.weights, "--weights", {F16, Bf16, Int8, Int4});
  options.precision =
      one_of(arguments.precision, "--precision", {spec::Precision::F32, spec::Precision::Bf16});
  read_calibration(arguments, options);
  using Task = spec::TaskKind;
  options.task = one_of(arguments.task, "--task",
                        {Task::Embed, Task::Classify, Task::Generate, Task::Transcribe, Task::Tokenize});
  if (arguments.context)
    options.context = parse_integer(*arguments.context, "--context", 1, import::kMaxBound);
  options.onnx = arguments.onnx;
  options.stream = arguments.stream;
  options.pictures = is_first(arguments.pictures, "--pictures", {"yes", "no"});
  for (const std::string& language : std::set(arguments.bindings.begin(), arguments.bindings.end()))
    options.bindings.push_back(*one_of(language, "--bindings", {spec::Binding::Rust, spec::Binding::Js}));
  if (arguments.no_vectors && !arguments.test_vectors.empty())
    misuse("--no-vectors contradicts --test-vector");
  return options;
}

// A folder's name has no extension, and its path may end in a slash or a dot. In the hub's cache it is a
// revision.
std::string named_after(const std::string& model) {
  namespace fs = std::filesystem;
  if (!folder_exists(model)) return model;
  fs::path path = (fs::absolute(model) / "").lexically_normal().parent_path();
  if (path.parent_path().filename() != "snapshots") return path.filename().string() + ".folder";
  const std::string repository = path.parent_path().parent_path().filename();
  return repository.substr(repository.rfind("--") == std::string::npos ? 0 : repository.rfind("--") + 2) +
         ".folder";
}

double parse_tolerance(const std::string& text) {
  const double value = parse_all<double>(text).value_or(-1);
  if (!(value >= 0 && value < 1))
    misuse("--test-tolerance takes a number from 0 to under 1, but has {}", quote(text));
  return value;
}

void refuse_equal_stems(const Values& models) {
  std::set<std::string> stems;
  for (const std::string& path : models) {
    if (!stems.insert(path_stem(path)).second)
      misuse("two models would give the function {}\n  functions are named by their files, so rename one",
             quote(path_stem(path)));
  }
}

}  // namespace

package::BuildRequest build_request(const BuildArguments& arguments) {
  package::BuildRequest request{.options = recorded_options(arguments), .calibration = arguments.calibration};
  // The settings for pictures and recordings reach the samples through the package.
  request.reading = parse_reading(arguments.reading);
  request.reading.preprocessing.clear();
  request.reading.note = request.note;
  choose_targets(arguments.machine, request);
  if (contains(request.options.bindings, spec::Binding::Js) && !contains(request.options.targets, "wasm32"))
    misuse("--bindings js is for WebAssembly\n  add --target wasm32");
  for (const std::string& pass : arguments.disabled_passes)
    check_choice(pass, "--disable-pass", pass_names());
  for (const std::string& text : arguments.schedules) as_usage([&] { lower::parse_override(text); });
  request.compile = {
      .prefix = package_name(arguments.name, arguments.name ? "" : named_after(arguments.models.at(0))),
      .optimize_size = request.options.optimize == spec::Optimize::Size,
      .disabled_passes = arguments.disabled_passes,
      .schedules = arguments.schedules};
  request.jobs = arguments.jobs ? static_cast<int>(parse_integer(*arguments.jobs, "--jobs", 1, 1024))
                                : usable_processors();
  if (arguments.test_tolerance) request.test_tolerance = parse_tolerance(*arguments.test_tolerance);
  return request;
}

import::Options import_options(const BuildArguments& arguments, const spec::BuildOptions& recorded,
                               Values& files) {
  import::Options options;
  as_usage([&] {
    for (const auto& [name, text] : recorded.dims)
      options.dims[name] = import::parse_range(text, "--dim for " + quote(name));
    for (const auto& [input, text] : recorded.shapes)
      options.shapes[input] = import::parse_shape(text, input);
  });
  options.bounds = recorded.bounds;
  options.stream = recorded.stream;
  options.states.assign(recorded.states.begin(), recorded.states.end());
  for (const auto& [input, text] : assignments(arguments.constants, "--const", "INPUT=FILE")) {
    if (const std::optional<Tensor> number = path_exists(text) ? std::nullopt : import::parse_number(text)) {
      options.numbers[input] = *number;
    } else {
      options.constants[input] = read_tensor_file(text, input).tensor;
      files.push_back(text);
    }
  }
  return options;
}

bool builds_a_folder(const BuildArguments& arguments) {
  if (arguments.models.empty()) misuse("MODEL is missing");
  const auto folder = std::ranges::find_if(arguments.models, folder_exists);
  if (folder == arguments.models.end()) {
    if (arguments.task || arguments.context || arguments.onnx)
      misuse("--task, --context and --onnx are for a model's folder");
    refuse_equal_stems(arguments.models);
    return false;
  }
  if (arguments.models.size() > 1)
    misuse("{} is a folder, so it stands alone\n  give several as tasks in an mlpack.yaml", *folder);
  for (const Values* flags : {&arguments.shapes, &arguments.dims, &arguments.constants, &arguments.states}) {
    if (!flags->empty())
      misuse(
          "--shape, --dim, --const and --state are for model files, and a folder's task finds them itself\n  "
          "--context N sets its length");
  }
  if (arguments.stream) misuse("--stream is for model files, and not for a folder's task");
  return true;
}

}  // namespace mlpk::cli
