
#include "cli/build/depfile.h"
#include "cli/build/keys.h"
#include "cli/calibration.h"
#include "cli/console.h"
#include "cli/new_package.h"
#include "formats/base/error.h"
#include "formats/base/paging.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/package/manifest_text.h"
#include "packager/calibrate/calibrate.h"
#include "packager/ctext/names.h"
#include "packager/package/check.h"
#include "packager/package/narrow.h"

namespace mlpk::cli {
namespace {

// What the flags and the mlpack.yaml, if there is one, come to.
struct Job {
  BuildArguments arguments;
  std::optional<compose::SpecFile> spec;
  Value folder;
  std::vector<compose::ModelFile> models;
  package::BuildRequest request;
  import::Options import;
  Values files;  // that the options named
};

Job make_job(const BuildArguments& flags) {
  Job job{.arguments = flags};
  if (const Value path = find_spec(flags.models)) {
    job.arguments = with_keys(flags, job.spec.emplace(*path, note));
  } else {
    if (flags.models.empty()) misuse("MODEL is missing");
    job.folder = find_folder(flags);
    if (!job.folder) job.models = model_files(flags);
  }
  try {
    job.request = build_request(job.arguments);
    job.import = import_options(job.arguments, job.request.options, job.files);
  } catch (const UsageError& error) {
    if (job.spec) blame(error, flags, *job.spec);
    throw;
  }
  if (job.spec) add_keys(*job.spec, job.request);
  return job;
}

compose::Program compose_program(const Job& job) {
  const spec::BuildOptions& options = job.request.options;
  if (job.spec)
    return compose::from_spec(*job.spec, job.import, job.request.compile.prefix, options.preprocessing);
  if (!job.folder) return compose::from_models(job.models, job.import);
  const spec::TaskSpec task = {
      .kind = options.task, .folder = job.folder, .onnx = options.onnx, .context = options.context};
  return compose::from_folder({task, job.import, options.preprocessing}, job.arguments.test_vectors);
}

// On a microcontroller the function would add to the workspace, which is that of the largest.
bool wants_pictures(const package::BuildRequest& request) {
  return request.options.pictures.value_or(
      !contains(request.targets, target::System::BareMetal, &target::Target::system));
}

// A function on pictures follows the model's input, which calibration may change.
compose::Program read_program(const Job& job, const std::string& destination) {
  job.request.progress("reading the model");
  compose::Program program = compose_program(job);
  if (!job.request.calibration.empty()) calibrate::calibrate(program, job.request, destination);
  if (wants_pictures(job.request))
    add_picture_functions(program, job.request.options.preprocessing, job.request.note);
  program.files.insert(program.files.end(), job.files.begin(), job.files.end());
  for (const auto& [function, paths] : program.test_vectors)
    program.files.insert(program.files.end(), paths.begin(), paths.end());
  return program;
}

void refuse_replacing(const Values& inputs, std::string_view kind, const std::string& path) {
  for (const std::string& input : inputs) {
    if (is_same_file(input, path))
      fail("the package would replace the {} {}\n  choose another -o", kind, input);
  }
}

void check_depfile(const std::string& depfile, Values others, const std::string& package) {
  others.push_back(package);
  for (const std::string& other : others) {
    if (other == depfile || is_same_file(other, depfile))
      fail("--depfile would replace {}\n  choose another file", other);
  }
}

// Each stage is committed at once, since dumps are most wanted of a build that fails.
auto dump_into(const std::string& folder) {
  return [folder, count = 0](std::string_view stage, const std::string& text) mutable {
    OutputFolder output(folder);
    output.add(fmt::format("{:02}-{}.txt", count++, c_identifier(stage)), {Bytes(text)});
    output.commit();
  };
}

void check_kernels(const compose::Program& program, const package::BuildRequest& request,
                   Progress& progress) {
  const package::CheckSummary summary = package::check_program(program, request);
  progress.clear();
  print(summary.text);
  if (!summary.departing.empty()) {
    throw Difference(
        fmt::format("the compiled code of {} departs from the interpreter, so no package was written",
                    printable(joined(summary.departing))));
  }
  if (summary.checked == 0)
    fail("--check could run no function\n  give inputs with --test-vector FILE, or leave --check out");
}

void build(const BuildArguments& flags) {
  Job job = make_job(flags);
  package::BuildRequest& request = job.request;
  const std::string path = job.arguments.output.value_or(request.compile.prefix + ".mlpk");
  if (!job.spec) refuse_replacing(flags.models, "model", path);

  Progress progress;
  request.progress = [&](const std::string& activity) { progress.show(activity); };
  request.note = job.import.note = [&](const std::string& message) {
    progress.clear();
    note(message);
  };
  if (job.arguments.dump_ir) request.compile.dump = dump_into(*job.arguments.dump_ir);

  OutputFile file(path);
  const Pager pager(path);
  compose::Program program = read_program(job, path);
  refuse_replacing(program.files, "file", path);
  if (job.arguments.depfile) check_depfile(*job.arguments.depfile, program.files, path);
  request.compile.model_bytes = program.model_bytes;
  if (!program.calibration) package::narrow(program, request);
  const manifest::Manifest manifest = package::build(program, request, file);
  if (job.arguments.check) check_kernels(program, request, progress);
  if (job.arguments.depfile)
    write_file(*job.arguments.depfile, {Bytes(dependency_rule(path, program.files))});
  file.commit();
  progress.clear();
  std::string summary = package_summary(path, manifest);
  for (const manifest::Import& import : manifest.imports)
    summary += "\n  imports " + printable(import_text(import));
  if (manifest.calibration) summary += "\n" + calibration_text(manifest);
  report("built", summary);
}

}  // namespace

Command build_command() {
  const auto a = std::make_shared<BuildArguments>();
  const std::string folders = "A model's folder";
  const std::string narrower = "Narrower numbers";
  const std::string devices = "Microcontrollers";
  const std::string tests = "Test vectors";
  const std::string developers = "For work on mlpack";
  Command command = {
      .name = "build",
      .summary = "Compile models into a package",
      .usage = "MODEL... | FOLDER | mlpack.yaml [OPTIONS]",
      .examples = {"mlpack build digits.onnx", "mlpack build SmolLM2-135M-Instruct/ --context 1024",
                   "mlpack build net.onnx --quantize int8 --calibrate photos/ --max-error 2%",
                   "mlpack build mlpack.yaml --target cortex-m4",
                   "mlpack build bert.onnx --dim batch=1 --dim seq=1..512 --target aarch64 -o bert-arm.mlpk",
                   "mlpack build vad.onnx --shape input=1x576 --const sr=rate.npy --state stateN=state"},
      .flags =
          {
              {"MODEL", "",
               "ONNX or TFLite files, of which one gives predict and several a function each; or a model's "
               "folder; or an mlpack.yaml",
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
              {"--bound", "[VALUE=]MAX", "The most for a size that depends on the data; may be repeated",
               &a->bounds},
              {"--const", "INPUT=FILE", "Bind an input to a .npy, .npz or .pb file, or a number",
               &a->constants},
              {"--state", "OUTPUT=INPUT",
               "Keep an output in the instance as the next call's input; a * pairs many", &a->states},
              {"--stream", "DIM", "Let successive calls continue one signal along this dimension",
               &a->stream},
              {"--features", "[INPUT=]a,b,c", "The names of a table's columns, by which files are matched",
               &a->features},
              {"--optimize", "speed|size", "What to favour (default: speed)", &a->optimize},
              {"--bindings", "rust|js", "Add typed calls for another language", &a->bindings},
              {"--depfile", "FILE", "List the files that were read, as a Makefile rule", &a->depfile},
              {"--pictures", "yes|no",
               "Whether --mean and the like bring a function on pictures (default: yes, but for "
               "microcontrollers)",
               &a->pictures},
              {"--quantize", "int8", "Compute a float model in bytes; needs --calibrate", &a->quantize,
               narrower},
              {"--calibrate", "[NAME=]PATH",
               "Real inputs: a file with one in each row, or a folder; NAME is an input or a function",
               &a->calibration, narrower},
              {"--max-error", "SHARE",
               "Widen layers until each output is this near the float model's (default: 5%, or more for a "
               "classifier)",
               &a->max_error, narrower},
              {"--integer-io", "", "Take and give int8 in place of floats", &a->integer_io, narrower},
              {"--weights", "f16|bf16|int8|int4",
               "Narrow a float model's large weights, and report the error", &a->weights, narrower},
              {"--precision", "f32|bf16", "Allow products in bfloat16 (default: f32)", &a->precision,
               narrower},
              {"--task", "embed|classify|generate|transcribe|tokenize",
               "What the package does (default: what the model is for)", &a->task, folders},
              {"--context", "N", "The most tokens, or for CTC seconds (default: the folder's, up to 4096)",
               &a->context, folders},
              {"--onnx", "ENDING", "Take the files of another precision, such as quantized", &a->onnx,
               folders},
              {"--cpu", "[TARGET=]CPU", "Another Cortex-M, as in cortex-m33, or RISC-V ISA, as in rv32imafc",
               &a->machine.cpus, devices},
              {"--float-abi", "[TARGET=]ABI", "soft, softfp or hard", &a->machine.float_abis, devices},
              {"--max-ram", "[TARGET=]SIZE", "Fit workspace and stack into a size, such as 64K, or fail",
               &a->machine.max_ram, devices},
              {"--max-flash", "[TARGET=]SIZE", "Fail if code and weights pass a size", &a->machine.max_flash,
               devices},
              {"--weights-section", "NAME", "The section of the weights, for a linker script",
               &a->machine.weights_section, devices},
              {"--test-vector", "[FUNCTION=]FILE",
               "Inputs, and optionally outputs, of one call; may be repeated", &a->test_vectors, tests},
              {"--test-tolerance", "SHARE", "The error allowed, as a share of an output's scale",
               &a->test_tolerance, tests},
              {"--check", "",
               "Compare each node's compiled result with the interpreter's; exit 3 if one departs", &a->check,
               tests},
              {"--no-vectors", "", "Leave test vectors out", &a->no_vectors, tests},
              {"--variant", "NAME", "Keep only this instruction set; may be repeated", &a->machine.variants,
               developers},
              {"--scalar", "", "Generate no vector code", &a->machine.scalar, developers},
              {"--disable-pass", "PASS", "Switch an optimisation off; may be repeated", &a->disabled_passes,
               developers},
              {"--schedule", "[NODE=]ALGORITHM[:TILE]",
               "Replace a kernel's algorithm or tile; may be repeated", &a->schedules, developers},
              {"--dump-ir", "DIR", "Write the IR of each stage there", &a->dump_ir, developers},
          },
      .run = [a] { build(*a); }};
  return with_reading_flags(std::move(command), a->reading);
}

}  // namespace mlpk::cli
