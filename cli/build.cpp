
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
  bool is_folder = false;
  package::BuildRequest request;
  import::Options import;
  Values files;  // that the options named
};

Job make_job(const BuildArguments& flags) {
  Job job{.arguments = flags};
  for (std::string& text : job.arguments.bounds) {
    if (text.find('=') == std::string::npos) text = fmt::format("{}={}", import::kEveryValue, text);
  }
  KeyNames keys;
  if (const Value path = find_spec(flags.models)) {
    keys = fill_from_keys(job.arguments, job.spec.emplace(*path, note));
  } else {
    job.is_folder = builds_a_folder(flags);
  }
  try {
    job.request = build_request(job.arguments);
    job.import = import_options(job.arguments, job.request.options, job.files);
  } catch (const UsageError& error) {
    if (job.spec) blame(error, keys, *job.spec);
    throw;
  }
  if (job.spec) add_keys(*job.spec, job.request);
  return job;
}

compose::Program compose_program(const Job& job) {
  const spec::BuildOptions& options = job.request.options;
  if (job.spec)
    return compose::from_spec(*job.spec, job.import, job.request.compile.prefix, options.preprocessing);
  if (!job.is_folder) return compose::from_models(job.arguments.models, job.import);
  const spec::TaskSpec task = {.kind = options.task,
                               .folder = job.arguments.models[0],
                               .onnx = options.onnx,
                               .context = options.context};
  return compose::from_folder({task, job.import, options.preprocessing});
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
  for (const std::string& text : job.arguments.test_vectors) program.add_test_vector(text);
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
  return {
      .name = "build",
      .summary = "Compile models into a package",
      .usage = "MODEL... | FOLDER | mlpack.yaml [OPTIONS]",
      .examples = {"mlpack build digits.onnx", "mlpack build SmolLM2-135M-Instruct/ --context 1024",
                   "mlpack build net.onnx --quantize int8 --calibrate photos/ --max-error 2%",
                   "mlpack build mlpack.yaml --target cortex-m4",
                   "mlpack build bert.onnx --dim batch=1 --dim seq=1..512 --target aarch64 -o bert-arm.mlpk",
                   "mlpack build vad.onnx --shape input=1x576 --const sr=rate.npy --state stateN=state"},
      .flags = build_flags(*a),
      .run = [a] { build(*a); }};
}

}  // namespace mlpk::cli
