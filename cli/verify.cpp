#include <algorithm>

#include "cli/call.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/keys.h"
#include "cli/program.h"
#include "cli/remote/device.h"
#include "formats/counted.h"
#include "formats/error.h"
#include "formats/package_file.h"
#include "formats/suggest.h"
#include "formats/tensors/npy.h"
#include "formats/tensors/test_vector.h"
#include "packager/target/target.h"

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

Machine host_machine(Runner& runner) {
  return {runner.variant(), [&] { runner.reset(); },
          [&](const manifest::Function& function, const std::vector<Tensor>& inputs) {
            TensorCall call(runner, function.name, inputs);
            call.run();
            return call.outputs();
          }};
}

// Lines that describe the outputs that are wrong.
std::string run_vector(const PackageFile& file, const manifest::TestVector& vector, const Machine& machine) {
  const manifest::Function* function = manifest::find_function(file.manifest(), vector.function);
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
    const std::optional<std::string> difference =
        outputs[i].shape() != expected.shape
            ? fmt::format("expected {}, found {}", describe(port.dtype, expected.shape), describe(outputs[i]))
            : find_difference(every_nth(outputs[i], expected.stride),
                              stored_tensor(file, expected.path, port.dtype), vector.tolerance);
    if (!difference) continue;
    wrong += fmt::format("\n  {} on {}, output {}: {} of {}", quote(vector.function), machine.name,
                         quote(port.name), *difference, expected.path);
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

// Runs every vector on every variant that this CPU can run, and says what was run.
std::string verify_vectors(const PackageFile& file, const Bytes& bytes, const TrustedKeys& keys) {
  std::vector<manifest::TestVector> vectors = file.manifest().tests;
  if (vectors.empty()) return "the package has none";
  const size_t unbound = std::erase_if(vectors, [&](const manifest::TestVector& vector) {
    const manifest::Function* function = manifest::find_function(file.manifest(), vector.function);
    return function != nullptr && !function->imports.empty();
  });
  // The digests have been checked, the weights' included. With a key, the loader checks for itself what it
  // runs.
  const Package package(
      bytes.data(), bytes.size(),
      {.flags = keys.empty() ? uint32_t{MLPK_OPEN_TRUST_WEIGHTS} : 0, .public_key = keys.pem()});
  Values passed;
  Values skipped;
  std::string wrong;
  for (const std::string& variant : host_variants(file.manifest())) {
    try {
      Runner runner(package, {.variant = variant.c_str()});
      for (const manifest::TestVector& vector : vectors)
        wrong += run_vector(file, vector, host_machine(runner));
      passed.push_back(variant);
    } catch (const LoaderError& error) {
      // The CPU lacks the variant, or the loader has chosen another of the package's targets.
      if (error.status() != MLPK_ERROR_CPU && error.status() != MLPK_ERROR_NAME) throw;
      skipped.push_back(variant);
    }
  }
  if (!wrong.empty()) fail("{} gives wrong results for its test vectors{}", file.origin(), wrong);

  for (const manifest::Target& target : file.manifest().targets) {
    if (target.triple != target::default_target().triple) skipped.push_back(target.name);
  }
  Values parts;
  if (!passed.empty())
    parts.push_back(fmt::format("{} passed on {}", counted(vectors.size(), "vector"), joined(passed)));
  if (!skipped.empty()) parts.push_back(fmt::format("not run on this machine for {}", joined(skipped)));
  if (unbound > 0)
    parts.push_back(fmt::format("{} for functions with imports can run only after `mlpack link`",
                                counted(unbound, "vector")));
  return joined(parts, "; ");
}

std::string verify_on_device(const PackageFile& file, const remote::DeviceArguments& arguments) {
  const std::vector<manifest::TestVector>& vectors = file.manifest().tests;
  if (vectors.empty())
    fail("{} has no test vectors to run on a device\n  build it without --no-vectors", file.origin());
  remote::Device device(arguments);
  const manifest::Descriptor& copy = device.copy_of(file.manifest());
  const Machine machine = {fmt::format("the device's {}", printable(copy.target)), [&] { device.reset(); },
                           [&](const manifest::Function& function, const std::vector<Tensor>& inputs) {
                             return device.call(copy, function, inputs).outputs;
                           }};
  std::string wrong;
  for (const manifest::TestVector& vector : vectors) wrong += run_vector(file, vector, machine);
  if (!wrong.empty())
    fail("{} gives wrong results for the test vectors of {}{}", device.name(), file.origin(), wrong);
  return fmt::format("{} passed on {}", counted(vectors.size(), "vector"), machine.name);
}

std::string signature_text(const PackageFile& file) {
  if (file.signer()) return "made by the key " + fingerprint(*file.signer());
  return file.is_signed() ? "not checked: give --key" : "none";
}

struct Arguments {
  Value package;
  Values keys;
  remote::DeviceArguments device;
};

void verify(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  const bool is_remote = remote::is_given(arguments.device);
  const TrustedKeys keys(arguments.keys);
  const Bytes bytes = map_file(path);
  const PackageFile file(bytes, path, keys.keys());
  const manifest::Manifest& manifest = file.manifest();
  file.check_digests();
  const Rows rows = {{"signature", signature_text(file)},
                     {"digests", counted(manifest.files.size(), "file") + " as in the manifest"},
                     {"symbols", verify_symbols(file)},
                     {"test vectors", is_remote ? verify_on_device(file, arguments.device)
                                                : verify_vectors(file, bytes, keys)}};
  print(fmt::format("{}: ok\n{}", printable(path), table(rows, "<<")));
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
      .flags = {{"PACKAGE", "", "The package", &a->package}, key_flag(a->keys)},
      .run = [a] { verify(*a); }};
  return remote::with_device_flags(std::move(command), a->device);
}

}  // namespace mlpk::cli
