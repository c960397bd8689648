#include <unistd.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/device.h"
#include "cli/keys.h"
#include "cli/lazy/lazy.h"
#include "cli/linked.h"
#include "cli/run/data_run.h"
#include "cli/run/timing.h"
#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/suggest.h"
#include "formats/package/package_file.h"
#include "formats/value/building.h"
#include "runtime/loader/c_api.h"
#include "runtime/loader/host.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Value package, function, threads, seed, repeat, variant, name;
  Values keys;
  bool bench = false;
  bool profile = false;
  bool trust_weights = false;
  DataArguments data;
  lazy::Arguments lazy;
  DeviceArguments device;
};

std::optional<int64_t> count_of(const Value& text, std::string_view flag, int64_t max) {
  return text ? std::optional(parse_integer(*text, flag, 1, max)) : std::nullopt;
}

const char* text_or_null(const Value& value) { return value ? value->c_str() : nullptr; }

const manifest::TargetFunction& code_of(const loader::OpenPackage& package, size_t function,
                                        const std::string& variant) {
  if (package.file() == nullptr)
    fail("--profile needs the list of kernels, which a package has and a stand-alone library has not");
  const manifest::Manifest& manifest = package.file()->manifest();
  if (loader::has_host_code(manifest))
    return loader::host_target(manifest, package.origin()).functions[function];
  for (const manifest::Target& target : manifest.targets) {
    if (std::ranges::count(target.variants, variant, &manifest::Variant::name) > 0)
      return target.functions[function];
  }
  fail("{} lists no kernels for {}", package.origin(), quote(variant));
}

// Of at least one time, in milliseconds.
void add_benchmark(std::vector<double> times, double load_ms, Report& report) {
  std::ranges::sort(times);
  const size_t count = times.size();
  const double median = (times[(count - 1) / 2] + times[count / 2]) / 2;
  const double p99 = times[(count * 99 + 99) / 100 - 1];
  report.text += fmt::format("median {:.4g} ms, min {:.4g} ms, p99 {:.4g} ms over {}; loaded in {:.3g} ms\n",
                             median, times[0], p99, counted(count, "run"), load_ms);
  report.fields.add("median_ms", json::real(median));
  report.fields.add("min_ms", json::real(times[0]));
  report.fields.add("p99_ms", json::real(p99));
  report.fields.add("runs", json::integer(std::ssize(times)));
  report.fields.add("load_ms", json::real(load_ms));
}

std::optional<int64_t> repeat_of(const Arguments& arguments) {
  return count_of(arguments.repeat, "--repeat", 100'000'000);
}

void add_profile(const std::vector<KernelTime>& kernels, Report& report) {
  report.text += profile_text(kernels);
  report.fields.add("profile", profile_json(kernels));
}

// The device knows its functions, so PACKAGE may be left out, and then the first argument is the function.
std::optional<manifest::Manifest> package_for_device(const Arguments& arguments) {
  if (!arguments.package || (!arguments.function && path_extension(*arguments.package) != ".mlpk" &&
                             access(arguments.package->c_str(), F_OK) != 0))
    return std::nullopt;
  const PackageFile file(map_file(*arguments.package), *arguments.package);
  file.check_digests();
  return file.manifest();
}

LinkedFunction choose_on_device(const Arguments& arguments, const std::optional<manifest::Manifest>& manifest,
                                const remote::Device& device) {
  std::span<const manifest::Descriptor> packages = device.packages();
  Value function = arguments.package;
  if (manifest) {
    packages = {&device.copy_of(*manifest), 1};
    function = arguments.function;
  } else if (arguments.name) {
    packages = {&device.package(*arguments.name), 1};
  }
  return find_linked(packages, function.value_or(""), device.name());
}

// A request makes several calls, so that the inputs are not sent for each.
std::vector<double> benchmark_on_device(remote::Device& device, const LinkedFunction& chosen,
                                        const std::vector<Tensor>& inputs, std::optional<int64_t> repeat) {
  constexpr int64_t kCallsPerRequest = 5;
  constexpr double kMeasureMs = 1000;
  const Stopwatch watch;
  std::vector<double> times;
  while (repeat ? std::ssize(times) < *repeat : times.empty() || watch.milliseconds() < kMeasureMs) {
    const int64_t calls = std::min(kCallsPerRequest, repeat ? *repeat - std::ssize(times) : kCallsPerRequest);
    device.reset();
    const remote::CallResult result =
        device.call(chosen.package, chosen.function, inputs, static_cast<int>(calls));
    times.insert(times.end(), result.milliseconds.begin(), result.milliseconds.end());
  }
  if (!device.has_clock()) note("the device has no clock, so the times include the transfers");
  return times;
}

std::vector<KernelTime> profile_on_device(remote::Device& device, const LinkedFunction& chosen,
                                          const manifest::Manifest& manifest,
                                          const std::vector<Tensor>& inputs, std::optional<int64_t> repeat) {
  if (!manifest.members.empty())
    fail("a device can time the kernels of a built package, and this one is linked from several");
  const manifest::Target& target = *manifest::find_target(manifest, chosen.package.target);
  const manifest::TargetFunction& code =
      target.functions.at(&chosen.function - chosen.package.functions.data());
  const int64_t calls = std::min<int64_t>(repeat.value_or(1), UINT16_MAX);
  const auto times =
      device.profile(chosen.package, chosen.function, inputs, code.steps.size(), static_cast<int>(calls));
  return kernel_times(chosen.function, code, target.variants.size() == 1 ? target.variants[0].name : "",
                      inputs, times, calls);
}

void run_on_device(const Arguments& arguments) {
  if (arguments.threads || arguments.seed || arguments.variant || arguments.trust_weights)
    misuse(
        "--threads, --seed, --variant and --trust-weights are for this machine, and not for "
        "--remote");
  if (arguments.data.text.system) misuse("--system is for this machine, and not for --remote");
  if (!arguments.lazy.folders.empty() || arguments.lazy.wait)
    misuse("-L and --wait are for this machine, and not for --remote");
  if (!arguments.keys.empty())
    misuse("--key is not for --remote, since a device runs the code that it already has");
  const std::optional<int64_t> repeat = repeat_of(arguments);
  const std::optional<manifest::Manifest> manifest = package_for_device(arguments);
  if (arguments.profile && !manifest) misuse("--profile needs the package's file, which lists the kernels");
  DataRun data(arguments.data, arguments.bench || arguments.profile, arguments.package);
  const Stopwatch connecting;
  remote::Device device = connect(arguments.device);
  const double load_ms = connecting.milliseconds();

  const LinkedFunction chosen = choose_on_device(arguments, manifest, device);
  const auto& [package, function] = chosen;
  Report report{.fields = json::object({{"function", json::string(function.name)},
                                        {"package", json::string(package.name)},
                                        {"target", json::string(package.target)}})};
  const auto call = [&](const feed::Tensors& tensors) {
    return device.call(chosen.package, chosen.function, tensors).outputs;
  };
  const feed::Tensors inputs = data.run(function, {call, [&] { device.reset(); }}, report);
  if (arguments.bench || arguments.profile)
    report.text += fmt::format("{} on {}\n", printable(function.name), printable(package.target));
  if (arguments.bench) add_benchmark(benchmark_on_device(device, chosen, inputs, repeat), load_ms, report);
  if (arguments.profile && manifest)
    add_profile(profile_on_device(device, chosen, *manifest, inputs, repeat), report);
  data.finish(report);
}

void run(const Arguments& arguments) {
  if (arguments.repeat && !arguments.bench && !arguments.profile)
    misuse("--repeat needs --bench or --profile");
  if (is_given(arguments.device)) return run_on_device(arguments);
  const std::string& path = required(arguments.package, "PACKAGE");
  const bool timed = arguments.bench || arguments.profile;
  const std::optional<int64_t> repeat = repeat_of(arguments);
  DataRun data(arguments.data, timed, path);
  const mlpk_options options = {
      .threads = static_cast<uint32_t>(count_of(arguments.threads, "--threads", 1024).value_or(1)),
      .variant = text_or_null(arguments.variant),
      .seed = static_cast<size_t>(parse_integer(arguments.seed.value_or("0"), "--seed", 0, UINT32_MAX))};

  const TrustedKeys keys(arguments.keys, arguments.trust_weights);

  const Stopwatch loading;
  const mlpk_open_options opening = {.flags = arguments.trust_weights ? uint32_t{MLPK_OPEN_TRUST_WEIGHTS} : 0,
                                     .name = text_or_null(arguments.name),
                                     .public_key = keys.pem()};
  const Package opened(path, opening);
  const std::string name = opened.function(arguments.function.value_or("")).name;
  const Package package = lazy::link(opened, name, arguments.lazy, opening);
  Runner runner(package, options);
  const double load_ms = loading.milliseconds();

  const loader::OpenPackage& open = *package.get()->open;
  const size_t position = open.listing().find(name.c_str());
  const manifest::Function& function = open.listing().details(position);
  Report report{.fields = json::object({{"function", json::string(name)},
                                        {"variant", json::string(runner.variant())},
                                        {"threads", json::integer(options.threads)}})};
  const bool streams =
      data.only_prints() && function.converses && !function.beside && open.listing().has(name + "_next");
  const auto call = [&](const feed::Tensors& tensors) {
    return streams ? reply_in_pieces(runner, function, tensors) : call_once(runner, function, tensors);
  };
  const auto reset = [&] {
    runner.reset();
    if (const Value& system = arguments.data.text.system) set_system(runner, function, *system);
  };
  reset();
  const feed::Tensors inputs = data.run(function, {call, reset}, report);
  if (streams) report.text.clear();
  if (timed)
    report.text +=
        fmt::format("{} on {}, {}\n", printable(name), runner.variant(), counted(options.threads, "thread"));
  if (arguments.bench) add_benchmark(benchmark(runner, function, inputs, repeat), load_ms, report);
  if (arguments.profile)
    add_profile(
        profile(package, options, function, code_of(open, position, runner.variant()), inputs, repeat),
        report);
  data.finish(report);
}

}  // namespace

Command run_command() {
  const auto a = std::make_shared<Arguments>();
  Command command = {
      .name = "run",
      .summary = "Call a function of a package, and show, save or time its results",
      .usage = "PACKAGE [FUNCTION] [-i [INPUT=]FILE]... [OPTIONS]",
      .examples = {"mlpack run digits.mlpk -i sample.npy --top 3",
                   "mlpack run resnet18.mlpk -i cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 "
                   "--labels imagenet.txt",
                   "mlpack run chat.mlpk generate --text 'Why is the sky blue?' --max-tokens 64",
                   "mlpack run vad.mlpk -i speech.wav -i sr=16000 -o speech.csv",
                   "mlpack run wine.mlpk -i bottles.csv --expect from_onnxruntime.npz --atol 1e-5",
                   "mlpack run bert.mlpk -i input_ids=ids.npy -i attention_mask=mask.npy -o result.npz",
                   "mlpack run resnet18.mlpk --bench --threads 2 --json",
                   "mlpack run app.mlpk classify -i image.npy -L packages --wait 30",
                   "mlpack run digits.mlpk -i sample.npy --remote serial:/dev/ttyACM0"},
      .flags =
          {
              {"PACKAGE", "", "A package, or a stand-alone libNAME.so", &a->package},
              {"FUNCTION", "", "The function, where there are several", &a->function},
              {"-i,--input", "[INPUT=]FILE",
               ".npy, .npz, .pb, .png, .jpg, .wav, .csv, .json, .bin, numbers, or - for standard input; may "
               "be repeated",
               &a->data.inputs},
              {"-o,--output", "FILE|DIR",
               "Write the outputs as .npz, .npy, .pb, .csv, .json, .png or .wav, or as DIR/output_0.npy, ...",
               &a->data.output},
              {"--format", "npy|pb", "The kind of file in DIR (default: npy)", &a->data.format},
              {"--only", "OUTPUT", "Show and write only this output; may be repeated", &a->data.only},
              {"--top", "K", "Show the K largest scores of each row", &a->data.top},
              {"--labels", "FILE", "Names for those scores: one a line, or as CSV or JSON", &a->data.labels},
              {"--json", "", "Print one JSON object", &a->data.json},
              {"--reset", "", "Clear the state between batches, where rows are more than the batch",
               &a->data.reset},
              {"--split-rows", "",
               "Run rows in batches although the package does not record them as independent",
               &a->data.split_rows},
              {"--threads", "N", "Threads to run on (default: 1)", &a->threads},
              {"--seed", "N", "Where random numbers start, also for --temperature (default: 0)", &a->seed},
              {"--bench", "", "Time whole calls; inputs that are not given are random", &a->bench},
              {"--profile", "", "Time each kernel, and list the slowest first", &a->profile},
              {"--repeat", "N", "How many calls to time (default: a second's worth)", &a->repeat},
              {"--variant", "NAME", "The instruction set, such as avx2 (default: the best for this CPU)",
               &a->variant},
              {"-L,--search", "DIR", "A folder with imported packages, each as NAME.mlpk; may be repeated",
               &a->lazy.folders},
              {"--wait", "SECONDS", "How long to wait for imported packages to appear (default: 0)",
               &a->lazy.wait},
              key_flag(a->keys),
              {"--trust-weights", "", "Map the file, and skip the digest of the weights", &a->trust_weights},
              {"--name", "NAME", "The package, in a shared library or a device that holds several", &a->name},
          },
      .run = [a] { run(*a); }};
  command = with_text_flags(std::move(command), a->data.text);
  command = with_expect_flags(with_reading_flags(std::move(command), a->data.reading), a->data.expect);
  return with_device_flags(std::move(command), a->device);
}

}  // namespace mlpk::cli
