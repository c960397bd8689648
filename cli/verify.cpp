#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/device.h"
#include "cli/keys.h"
#include "cli/program.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/data/npy.h"
#include "formats/package/package_file.h"
#include "formats/package/test_vector.h"
#include "formats/tensor/compare.h"
#include "packager/target/target.h"
#include "runtime/loader/c_api.h"
#include "runtime/loader/tensor_call.h"

namespace mlpk::cli {
namespace {

Tensor stored_tensor(const PackageFile& file, const std::string& path, DType dtype) {
  return with_dtype(read_npy(file.member(path).content, fmt::format("{} in {}", quote(path), file.origin())),
                    dtype);
}

Tensor vector_input(const PackageFile& file, const manifest::TestInput& input, const manifest::Port& port) {
  if (input.path) return stored_tensor(file, *input.path, port.dtype);
  if (!std::ranges::equal(input.shape, port.max_shape, std::less_equal())) {
    fail("{}: a test vector's shape does not fit the input {}", file.origin(), quote(port.name));
  }
  return seeded_tensor(port.dtype, input);
}

// Where the vectors run.
struct Machine {
  std::string name;
  std::function<void()> reset;
  std::function<std::vector<Tensor>(const manifest::Function&, const std::vector<Tensor>&)> call;
};

// Lines that describe the outputs that are wrong.
std::string run_vector(const PackageFile& file, const manifest::TestVector& vector, const Machine& machine) {
  const manifest::Function* function = find_named(file.manifest().functions, vector.function);
  if (function == nullptr || function->inputs.size() != vector.inputs.size() ||
      function->outputs.size() != vector.outputs.size()) {
    fail("{}: a test vector for {} fits no function", file.origin(), quote(vector.function));
  }
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < vector.inputs.size(); ++i) {
    inputs.push_back(vector_input(file, vector.inputs[i], function->inputs[i]));
  }
  if (!vector.keeps_state) machine.reset();

  std::string wrong;
  const std::vector<Tensor> outputs = machine.call(*function, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const manifest::TestOutput& expected = vector.outputs[i];
    const manifest::Port& port = function->outputs[i];
    std::string difference;
    if (outputs[i].shape() != expected.shape) {
      difference =
          fmt::format("expected {}, found {}", describe(port.dtype, expected.shape), describe(outputs[i]));
    } else if (const auto found = find_difference(every_nth(outputs[i], expected.stride),
                                                  stored_tensor(file, expected.path, port.dtype),
                                                  tolerance_from(vector.tolerance))) {
      difference = to_string(*found);
    }
    if (difference.empty()) continue;
    wrong += fmt::format("\n  {} on {}, output {} against {}: {}", quote(vector.function), machine.name,
                         quote(port.name), expected.path, difference);
  }
  return wrong;
}

// The variants of the targets that are for this machine's processor, each once.
Values host_variants(const manifest::Manifest& manifest) {
  Values names;
  for (const manifest::Target& target : manifest.targets) {
    if (target.triple != target::default_target().triple) continue;
    for (const manifest::Variant& variant : target.variants) {
      if (std::ranges::count(names, variant.name) == 0) names.push_back(variant.name);
    }
  }
  return names;
}

struct Testing {
  std::string text;
  bool has_run = false;
};

// Runs vectors here: on every variant that this CPU has, and on the sources of every target that it has none
// of.
Values run_on_host(const PackageFile& file, const Bytes& bytes,
                   const std::vector<manifest::TestVector>& vectors) {
  Values passed;
  Values skipped;
  std::string wrong;
  const auto run_on = [&](Runner runner, const std::string& name) {
    const Machine machine = {name, [&] { runner.reset(); }, std::bind_front(call_once, std::ref(runner))};
    for (const manifest::TestVector& vector : vectors) wrong += run_vector(file, vector, machine);
    passed.push_back(name);
  };

  // These bytes are a copy whose digests and signature have been checked.
  const auto open = std::make_shared<const loader::OpenPackage>(
      bytes, file.origin(), mlpk_open_options{.flags = MLPK_OPEN_TRUST_WEIGHTS});
  for (const std::string& variant : host_variants(file.manifest())) {
    try {
      run_on(Runner(Package(new mlpk_package{open}), {.variant = variant.c_str()}), variant);
    } catch (const LoaderError& error) {
      // The CPU lacks the variant, or the loader has chosen another of the package's targets.
      if (error.status() != MLPK_ERROR_CPU && error.status() != MLPK_ERROR_NAME) throw;
      skipped.push_back(variant);
    }
  }
  std::string obstacle;
  for (const manifest::Target& target : file.manifest().targets) {
    if (target.triple == target::default_target().triple) continue;
    const auto wiring = std::make_shared<loader::Wiring>(loader::Wiring{open});
    try {
      if (program().compile_for_host == nullptr) fail("compiling its sources needs the full command, mlpack");
      wiring->code = program().compile_for_host(*open, target);
    } catch (const Error& error) {
      skipped.push_back(printable(target.name));
      obstacle = fmt::format("\n  {}", error.what());
      continue;
    }
    run_on(Runner(Package(new mlpk_package{open, wiring})), "the sources for " + printable(target.name));
  }

  if (!wrong.empty()) fail("{} gives wrong results for its test vectors{}", file.origin(), wrong);
  if (passed.empty()) {
    fail(
        "none of the test vectors of {} can run on this machine: it is for {}{}\n"
        "  run them on a device with --remote, or check only that it is intact with --no-vectors",
        file.origin(), joined(skipped), obstacle);
  }
  Values parts = {fmt::format("{} passed on {}", counted(vectors.size(), "vector"), joined(passed))};
  if (!skipped.empty()) parts.push_back(fmt::format("not run on this machine for {}", joined(skipped)));
  return parts;
}

Testing verify_vectors(const PackageFile& file, const Bytes& bytes) {
  std::vector<manifest::TestVector> vectors = file.manifest().tests;
  if (vectors.empty()) return {"the package has none"};
  const size_t unbound = std::erase_if(vectors, [&](const manifest::TestVector& vector) {
    const manifest::Function* function = find_named(file.manifest().functions, vector.function);
    return function != nullptr && !function->imports.empty();
  });
  Values parts = vectors.empty() ? Values() : run_on_host(file, bytes, vectors);
  if (unbound > 0)
    parts.push_back(fmt::format("{} for functions with imports can run only after `mlpack link`",
                                counted(unbound, "vector")));
  Values untested;
  for (const manifest::Function& function : file.manifest().functions) {
    if (std::ranges::count(file.manifest().tests, function.name, &manifest::TestVector::function) == 0)
      untested.push_back(quote(function.name));
  }
  if (!untested.empty()) parts.push_back("none for " + joined(untested));
  return {joined(parts, "; "), !vectors.empty()};
}

Testing verify_on_device(const PackageFile& file, const DeviceArguments& arguments) {
  const std::vector<manifest::TestVector>& vectors = file.manifest().tests;
  if (vectors.empty())
    fail("{} has no test vectors to run on a device\n  build it without --no-vectors", file.origin());
  remote::Device device = connect(arguments);
  const manifest::Descriptor& copy = device.copy_of(file.manifest());
  const Machine machine = {fmt::format("the device's {}", printable(copy.target)), [&] { device.reset(); },
                           [&](const manifest::Function& function, const std::vector<Tensor>& inputs) {
                             return device.call(copy, function, inputs).outputs;
                           }};
  std::string wrong;
  for (const manifest::TestVector& vector : vectors) wrong += run_vector(file, vector, machine);
  if (!wrong.empty())
    fail("{} gives wrong results for the test vectors of {}{}", device.name(), file.origin(), wrong);
  return {fmt::format("{} passed on {}", counted(vectors.size(), "vector"), machine.name), true};
}

std::string signature_text(const PackageFile& file) {
  if (file.signer()) return "made by the key " + fingerprint(*file.signer());
  return file.is_signed() ? "not checked: give --key" : "none";
}

struct Arguments {
  Value package;
  Values keys;
  bool no_vectors = false;
  DeviceArguments device;
};

void verify(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  const bool is_remote = is_given(arguments.device);
  if (is_remote && arguments.no_vectors) misuse("--no-vectors leaves nothing for --remote to do");
  const TrustedKeys keys(arguments.keys);
  const Bytes bytes = read_file(path);
  const PackageFile file(bytes, path, keys.keys());
  const manifest::Manifest& manifest = file.manifest();
  file.check_digests();
  std::string symbols = "not checked: that needs the full command, mlpack";
  if (program().verify_symbols != nullptr) {
    program().verify_symbols(file);
    symbols = counted(manifest.symbols.size(), "symbol") + " as in the manifest";
  }
  Testing testing = {"not run"};
  if (!arguments.no_vectors)
    testing = is_remote ? verify_on_device(file, arguments.device) : verify_vectors(file, bytes);
  const Rows rows = {{"signature", signature_text(file)},
                     {"digests", counted(manifest.files.size(), "file") + " as in the manifest"},
                     {"symbols", symbols},
                     {"test vectors", testing.text}};
  print(fmt::format("{}: {}\n{}", printable(path), testing.has_run ? "ok" : "intact, but not tested",
                    table(rows, "<<")));
}

}  // namespace

Command verify_command() {
  const auto a = std::make_shared<Arguments>();
  Command command = {
      .name = "verify",
      .summary = "Check a package's signature, digests and symbols, and run its code on its test vectors",
      .usage = "PACKAGE [OPTIONS]",
      .examples = {"mlpack verify digits.mlpk", "mlpack verify digits.mlpk --key key.pub.pem",
                   "mlpack verify digits.mlpk --remote serial:/dev/ttyACM0"},
      .flags = {{"PACKAGE", "", "The package", &a->package},
                key_flag(a->keys),
                {"--no-vectors", "", "Check only that it is intact, and run none of its code",
                 &a->no_vectors}},
      .run = [a] { verify(*a); }};
  return with_device_flags(std::move(command), a->device);
}

}  // namespace mlpk::cli
