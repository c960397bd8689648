#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/run/inputs.h"
#include "cli/run/json.h"
#include "cli/run/outputs.h"
#include "cli/run/timing.h"
#include "formats/error.h"
#include "formats/file.h"
#include "formats/suggest.h"
#include "formats/value/json.h"

namespace mlpk::cli {
namespace {

constexpr int64_t kDefaultTop = 5;

struct Arguments {
  Value package, function, output, format, threads, repeat, top, labels, variant, name;
  Values inputs;
  bool bench = false;
  bool profile = false;
  bool json = false;
  bool trust_weights = false;
};

void check_combination(const Arguments& arguments) {
  if (arguments.format) check_choice(*arguments.format, "--format", {"npy", "pb"});
  if (arguments.format && !(arguments.output && names_a_folder(*arguments.output))) {
    misuse("--format is for the files of -o DIR, which is missing");
  }
  if (arguments.repeat && !arguments.bench && !arguments.profile)
    misuse("--repeat needs --bench or --profile");
}

std::optional<int64_t> count_of(const Value& text, std::string_view flag, int64_t max) {
  return text ? std::optional(parse_integer(*text, flag, 1, max)) : std::nullopt;
}

const char* text_or_null(const Value& value) { return value ? value->c_str() : nullptr; }

// A stand-alone library has only the part of the manifest that holds the functions.
manifest::Manifest manifest_of(const Package& package, const std::string& path) {
  if (value::parse_json(package.manifest(), path).find("targets") != nullptr)
    return manifest::parse(package.manifest(), path);
  return {.functions = value::from_json<manifest::Descriptor>(package.manifest(), path).functions};
}

const std::vector<manifest::Step>& steps_of(const manifest::Manifest& manifest,
                                            const manifest::Function& function, const std::string& variant) {
  for (const manifest::Target& target : manifest.targets) {
    if (std::ranges::count(target.variants, variant, &manifest::Variant::name) == 0) continue;
    return target.functions[&function - manifest.functions.data()].steps;
  }
  fail("--profile needs the list of kernels, which a package has and a stand-alone library has not");
}

// What is printed, in both of its forms.
struct Report {
  std::string text;
  json::Node fields;
};

void add_benchmark(const Benchmark& times, double load_ms, Report& report) {
  report.text +=
      fmt::format("median {:.4g} ms, min {:.4g} ms, p99 {:.4g} ms over {}; loaded in {:.3g} ms\n",
                  times.median_ms, times.min_ms, times.p99_ms, counted(times.runs, "run"), load_ms);
  report.fields.add("median_ms", json::real(times.median_ms));
  report.fields.add("min_ms", json::real(times.min_ms));
  report.fields.add("p99_ms", json::real(times.p99_ms));
  report.fields.add("runs", json::integer(times.runs));
  report.fields.add("load_ms", json::real(load_ms));
}

void run(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  check_combination(arguments);
  const bool timed = arguments.bench || arguments.profile;
  const std::optional<int64_t> repeat = count_of(arguments.repeat, "--repeat", 100'000'000);
  Ranking ranking{count_of(arguments.top, "--top", 1'000'000).value_or(arguments.labels ? kDefaultTop : 0)};
  const mlpk_options options = {
      .threads = static_cast<uint32_t>(count_of(arguments.threads, "--threads", 1024).value_or(1)),
      .variant = text_or_null(arguments.variant)};

  const Stopwatch loading;
  const Package package(path, {.flags = arguments.trust_weights ? uint32_t{MLPK_OPEN_TRUST_WEIGHTS} : 0,
                               .name = text_or_null(arguments.name)});
  const std::string name = package.function(arguments.function.value_or("")).name;
  Runner runner(package, options);
  const double load_ms = loading.milliseconds();

  const manifest::Manifest manifest = manifest_of(package, path);
  const manifest::Function& function =
      *std::ranges::find(manifest.functions, name, &manifest::Function::name);
  const std::vector<Tensor> inputs = gather_inputs(function, arguments.inputs, timed);
  TensorCall call(runner, name, inputs);
  call.run();
  const std::vector<Tensor> outputs = call.outputs();
  if (arguments.labels) ranking.labels = read_labels(*arguments.labels, outputs);

  Report report{.fields = json::object({{"function", json::string(name)},
                                        {"variant", json::string(runner.variant())},
                                        {"threads", json::integer(options.threads)}})};
  if (!timed || ranking.count > 0) {
    if (arguments.json) report.fields.add("outputs", outputs_json(function, outputs, ranking));
    if (!arguments.json) report.text += outputs_text(function, outputs, ranking);
  }
  if (timed)
    report.text +=
        fmt::format("{} on {}, {}\n", printable(name), runner.variant(), counted(options.threads, "thread"));
  if (arguments.bench) add_benchmark(benchmark(runner, call, repeat), load_ms, report);
  if (arguments.profile) {
    const auto kernels =
        profile(package, options, function, steps_of(manifest, function, runner.variant()), inputs, repeat);
    report.text += profile_text(kernels);
    report.fields.add("profile", profile_json(kernels));
  }
  if (arguments.output) write_outputs(function, outputs, *arguments.output, arguments.format.value_or("npy"));
  print(arguments.json ? value::print_json(report.fields) : report.text);
}

}  // namespace

Command run_command() {
  const auto a = std::make_shared<Arguments>();
  return {.name = "run",
          .summary = "Call a function of a package, and show, save or time its results",
          .usage = "PACKAGE [FUNCTION] [-i [INPUT=]FILE]... [OPTIONS]",
          .examples = {"mlpack run digits.mlpk -i sample.npy --top 3",
                       "mlpack run bert.mlpk -i input_ids=ids.npy -i attention_mask=mask.npy -o result.npz",
                       "mlpack run resnet18.mlpk --bench --threads 2 --json"},
          .flags =
              {
                  {"PACKAGE", "", "A package, or a stand-alone libNAME.so", &a->package},
                  {"FUNCTION", "", "The function, where there are several", &a->function},
                  {"-i,--input", "[INPUT=]FILE", "A .npy, .npz or .pb file; may be repeated", &a->inputs},
                  {"-o,--output", "FILE.npz|DIR", "Write the outputs: by name, or as DIR/output_0.npy, ...",
                   &a->output},
                  {"--format", "npy|pb", "The kind of file in DIR (default: npy)", &a->format},
                  {"--top", "K", "Show the K largest scores of each row", &a->top},
                  {"--labels", "FILE", "Names for those scores, one a line", &a->labels},
                  {"--json", "", "Print one JSON object", &a->json},
                  {"--threads", "N", "Threads to run on (default: 1)", &a->threads},
                  {"--bench", "", "Time whole calls; inputs that are not given are random", &a->bench},
                  {"--profile", "", "Time each kernel", &a->profile},
                  {"--repeat", "N", "How many calls to time (default: a second's worth)", &a->repeat},
                  {"--variant", "NAME", "The instruction set, such as avx2 (default: the best for this CPU)",
                   &a->variant},
                  {"--trust-weights", "", "Skip the digest of the weights", &a->trust_weights},
                  {"--name", "NAME", "The package, in a shared library that holds several", &a->name},
              },
          .run = [a] { run(*a); }};
}

}  // namespace mlpk::cli
