#include "packager/package/build.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "cli/build/targets.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/run/preprocessing.h"
#include "formats/error.h"
#include "formats/suggest.h"
#include "formats/tensors/tensor_file.h"
#include "packager/emit/names.h"

namespace mlpk::cli {
namespace {

constexpr int64_t kMaxExtent = int64_t{1} << 40;
constexpr size_t kMaxNameLength = 128;  // files are named after the package

struct Arguments {
  Values models, shapes, dims, constants, states, bindings, test_vectors, disabled_passes;
  TargetArguments machine;
  PreprocessingArguments preprocessing;
  Value output, name, jobs, optimize, test_tolerance, dump_ir;
  bool no_vectors = false;
};

bool exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// A model's names may hold '=', so the split is at the last one. A path may hold one too, so for a file it is
// at the first one that leaves a file that exists.
std::map<std::string, std::string> assignments(const Values& texts, std::string_view flag,
                                               std::string_view form) {
  std::map<std::string, std::string> result;
  for (const std::string& text : texts) {
    size_t split = text.rfind('=');
    if (split == std::string::npos || split == 0) misuse("{} takes {}, but has {}", flag, form, quote(text));
    for (size_t at = text.find('='); form.ends_with("FILE") && at < split; at = text.find('=', at + 1)) {
      if (exists(text.substr(at + 1))) split = at;
    }
    if (!result.emplace(text.substr(0, split), text.substr(split + 1)).second) {
      misuse("{} names {} twice", flag, quote(text.substr(0, split)));
    }
  }
  return result;
}

// "4" or "1..512"
import::SizeRange parse_range(std::string_view text, const std::string& what) {
  const size_t dots = text.find("..");
  const int64_t min = parse_integer(text.substr(0, dots), what, 0, kMaxExtent);
  if (dots == std::string_view::npos) return {min, min};
  const int64_t max = parse_integer(text.substr(dots + 2), what, 0, kMaxExtent);
  if (max < min) misuse("{} has the empty range {}\n  did you mean {}..{}?", what, text, max, min);
  return {min, max};
}

// "1x3x224x224" or "1x1..512", also with commas; empty for a scalar.
std::vector<import::SizeRange> parse_shape(std::string_view text, const std::string& input) {
  std::vector<import::SizeRange> shape;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find_first_of("x,", start), text.size());
    shape.push_back(parse_range(text.substr(start, end - start), "each size in --shape for " + quote(input)));
    start = end + 1;
  }
  return shape;
}

std::string package_name(const Arguments& arguments) {
  if (!arguments.name) return emit::c_identifier(path_stem(arguments.models[0]).substr(0, kMaxNameLength));
  const std::string identifier = emit::c_identifier(arguments.name->substr(0, kMaxNameLength));
  if (identifier != *arguments.name) {
    misuse("--name takes a C identifier that is not reserved, but has {}\n  did you mean {}?",
           quote(*arguments.name), quote(identifier));
  }
  return identifier;
}

std::vector<package::ModelFile> model_files(const Arguments& arguments) {
  std::vector<package::ModelFile> models;
  Values functions;
  for (const std::string& path : arguments.models) {
    const std::string function = arguments.models.size() == 1 ? "predict" : path_stem(path);
    if (std::ranges::count(functions, function) > 0) {
      misuse("two models would give the function {}\n  functions are named by their files, so rename one",
             quote(function));
    }
    functions.push_back(function);
    models.push_back({function, path});
  }
  for (const std::string& text : arguments.test_vectors) {
    const auto named = std::ranges::find_if(
        models, [&](const auto& model) { return text.starts_with(model.function + "="); });
    if (named != models.end()) {
      named->test_vectors.push_back(text.substr(named->function.size() + 1));
    } else if (models.size() == 1) {
      models[0].test_vectors.push_back(text);
    } else {
      misuse("with several models --test-vector takes FUNCTION=FILE, but has {}{}", quote(text),
             suggest_and_list(text.substr(0, text.find('=')), functions, "functions"));
    }
  }
  return models;
}

spec::BuildOptions recorded_options(const Arguments& arguments) {
  spec::BuildOptions options{.shapes = assignments(arguments.shapes, "--shape", "INPUT=1x3x224x224"),
                             .dims = assignments(arguments.dims, "--dim", "NAME=4 or NAME=1..512"),
                             .states = assignments(arguments.states, "--state", "OUTPUT=INPUT"),
                             .vectors = !arguments.no_vectors,
                             .preprocessing = parse_preprocessing(arguments.preprocessing)};
  if (arguments.optimize) check_choice(*arguments.optimize, "--optimize", {"speed", "size"});
  if (arguments.optimize == "size") options.optimize = spec::Optimize::Size;
  for (const std::string& language : arguments.bindings) check_choice(language, "--bindings", {"rust"});
  if (!arguments.bindings.empty()) options.bindings = {spec::Binding::Rust};
  if (arguments.no_vectors && !arguments.test_vectors.empty())
    misuse("--no-vectors contradicts --test-vector");
  return options;
}

import::Options import_options(const Arguments& arguments, const spec::BuildOptions& recorded) {
  import::Options options;
  for (const auto& [name, text] : recorded.dims)
    options.dims[name] = parse_range(text, "--dim for " + quote(name));
  for (const auto& [input, text] : recorded.shapes) options.shapes[input] = parse_shape(text, input);
  options.states.assign(recorded.states.begin(), recorded.states.end());
  for (const auto& [input, path] : assignments(arguments.constants, "--const", "INPUT=FILE")) {
    options.constants[input] = read_tensor_file(path, input).tensor;
  }
  return options;
}

double parse_tolerance(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !(value >= 0 && value < 1)) {
    misuse("--test-tolerance takes a number from 0 to under 1, but has {}", quote(text));
  }
  return value;
}

int available_processors() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

package::BuildRequest make_request(const Arguments& arguments) {
  if (arguments.models.empty()) misuse("MODEL is missing");
  package::BuildRequest request{.models = model_files(arguments), .options = recorded_options(arguments)};
  choose_targets(arguments.machine, request);
  for (const std::string& pass : arguments.disabled_passes)
    check_choice(pass, "--disable-pass", pass_names());
  request.compile = {.prefix = package_name(arguments),
                     .optimize_size = request.options.optimize == spec::Optimize::Size,
                     .disabled_passes = arguments.disabled_passes};
  request.jobs = arguments.jobs ? static_cast<int>(parse_integer(*arguments.jobs, "-j", 1, 1024))
                                : available_processors();
  if (arguments.test_tolerance) request.test_tolerance = parse_tolerance(*arguments.test_tolerance);
  request.import = import_options(arguments, request.options);
  return request;
}

// Each stage is committed at once, since dumps are most wanted of a build that fails.
auto dump_into(const std::string& folder) {
  return [folder, count = 0](std::string_view stage, const std::string& text) mutable {
    OutputFolder output(folder);
    output.add(fmt::format("{:02}-{}.txt", count++, emit::c_identifier(stage)), {Bytes(text)});
    output.commit();
  };
}

void build(const Arguments& arguments) {
  package::BuildRequest request = make_request(arguments);
  const std::string path = arguments.output.value_or(request.compile.prefix + ".mlpk");
  for (const std::string& model : arguments.models) {
    if (is_same_file(model, path)) fail("the package would replace the model {}\n  choose another -o", model);
  }

  Progress progress;
  request.progress = [&](const std::string& activity) { progress.show(activity); };
  request.import.note = [&](const std::string& message) {
    progress.clear();
    note(message);
  };
  if (arguments.dump_ir) request.compile.dump = dump_into(*arguments.dump_ir);

  OutputFile file(path);
  const manifest::Manifest manifest = package::build(request, file);
  file.commit();
  progress.clear();
  std::string summary = fmt::format("{} for {}", path, joined(request.options.targets));
  for (const manifest::Function& function : manifest.functions) {
    summary += "\n  " + printable(manifest::signature_text(function));
  }
  report("built", summary);
}

}  // namespace

Command build_command() {
  const auto a = std::make_shared<Arguments>();
  const std::string devices = "Microcontrollers";
  const std::string tests = "Test vectors";
  const std::string developers = "For work on mlpack";
  Command command = {
      .name = "build",
      .summary = "Compile models into a package",
      .usage = "MODEL... [OPTIONS]",
      .examples = {"mlpack build digits.onnx",
                   "mlpack build bert.onnx --dim batch=1 --dim seq=1..512 --target aarch64 -o bert-arm.mlpk",
                   "mlpack build vad.onnx --shape input=1x576 --const sr=rate.npy --state stateN=state"},
      .flags =
          {
              {"MODEL", "", "ONNX or TFLite files. One gives predict; several give a function each",
               &a->models},
              {"-o,--output", "FILE", "The package to write (default: NAME.mlpk)", &a->output},
              {"--name", "NAME", "The prefix of every symbol (default: the first model's stem)", &a->name},
              {"--target", "TARGET",
               "x86-64, cortex-m4, wasm32, c, ...; may be repeated (default: the host's)",
               &a->machine.targets},
              {"-j,--jobs", "N", "Threads to compile on (default: all processors)", &a->jobs},
              {"--shape", "INPUT=1x3x8x8", "An input's shape; a size may be a range, as in 1x1..512",
               &a->shapes},
              {"--dim", "NAME=4|NAME=1..512", "The size or the range of a named dimension", &a->dims},
              {"--const", "INPUT=FILE", "Bind an input to a .npy, .npz or .pb file", &a->constants},
              {"--state", "OUTPUT=INPUT", "Keep an output in the instance as the next call's input",
               &a->states},
              {"--optimize", "speed|size", "What to favour (default: speed)", &a->optimize},
              {"--bindings", "rust", "Add typed calls for another language", &a->bindings},
              {"--cpu", "[TARGET=]CPU", "Another Cortex-M, as in cortex-m33, or RISC-V ISA, as in rv32imafc",
               &a->machine.cpus, devices},
              {"--float-abi", "[TARGET=]ABI", "soft, softfp or hard", &a->machine.float_abis, devices},
              {"--max-ram", "[TARGET=]SIZE", "Fail if workspace and stack pass a size, such as 64K",
               &a->machine.max_ram, devices},
              {"--max-flash", "[TARGET=]SIZE", "Fail if code and weights pass a size", &a->machine.max_flash,
               devices},
              {"--weights-section", "NAME", "The section of the weights, for a linker script",
               &a->machine.weights_section, devices},
              {"--test-vector", "[FUNCTION=]FILE",
               "Inputs, and optionally outputs, of one call; may be repeated", &a->test_vectors, tests},
              {"--test-tolerance", "SHARE", "The error allowed, as a share of an output's largest value",
               &a->test_tolerance, tests},
              {"--no-vectors", "", "Leave test vectors out", &a->no_vectors, tests},
              {"--variant", "NAME", "Keep only this instruction set; may be repeated", &a->machine.variants,
               developers},
              {"--scalar", "", "Generate no vector code", &a->machine.scalar, developers},
              {"--disable-pass", "PASS", "Switch an optimisation off; may be repeated", &a->disabled_passes,
               developers},
              {"--dump-ir", "DIR", "Write the IR of each stage there", &a->dump_ir, developers},
          },
      .run = [a] { build(*a); }};
  return with_preprocessing_flags(std::move(command), a->preprocessing);
}

}  // namespace mlpk::cli
