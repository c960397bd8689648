// Reads the user's own test vectors.
#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/data/tensor_file.h"
#include "formats/tensor/text.h"
#include "packager/check/test_vectors.h"

namespace mlpk::check {
namespace {

using Slots = std::vector<std::optional<Tensor>>;

std::vector<int> positions_without(size_t count, const ir::Signature& signature, int ir::State::* side) {
  std::vector<int> positions;
  for (int i = 0; std::cmp_less(i, count); ++i) {
    if (std::ranges::count(signature.states, i, side) == 0) positions.push_back(i);
  }
  return positions;
}

std::vector<ir::Port> ports_at(const std::vector<ir::Port>& ports, const std::vector<int>& positions) {
  return mapped<ir::Port>(positions, [&](const int position) { return ports[position]; });
}

Tensor fitted(const StoredTensor& stored, const ir::Port& port, const std::string& path) {
  Tensor tensor = with_dtype(stored, port.type.dtype);
  const auto within = [](int64_t extent, const ir::Dim& dim) {
    return dim.lower() <= extent && extent <= dim.upper();
  };
  if (tensor.dtype() != port.type.dtype || (tensor.text() != nullptr) != (port.role == ir::Role::Text) ||
      !std::ranges::equal(tensor.shape(), port.type.shape, within)) {
    fail("the test vector {} has {} for {}, but {} is expected", path, describe(tensor), quote(port.name),
         printable(ir::to_string(port.type)));
  }
  return tensor;
}

Slots read_numbered(const std::string& folder, std::string_view stem, const std::vector<ir::Port>& ports) {
  Slots slots(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    for (const char* extension : {"pb", "npy"}) {
      const std::string path = fmt::format("{}/{}_{}.{}", folder, stem, i, extension);
      if (file_exists(path)) slots[i] = fitted(read_tensor_file(path, ports[i].name), ports[i], path);
    }
  }
  return slots;
}

bool assign(const StoredTensor& stored, const std::vector<ir::Port>& ports, Slots& slots,
            const std::string& path) {
  const auto port = std::ranges::find(ports, stored.name, &ir::Port::name);
  if (port != ports.end()) slots[port - ports.begin()] = fitted(stored, *port, path);
  return port != ports.end();
}

}  // namespace

std::vector<int> public_inputs(const ir::Signature& signature) {
  return positions_without(signature.inputs.size(), signature, &ir::State::input);
}

std::vector<int> public_outputs(const ir::Signature& signature) {
  return positions_without(signature.outputs.size(), signature, &ir::State::output);
}

Example read_example(const std::string& path, const ir::Signature& signature) {
  const std::vector<ir::Port> inputs = ports_at(signature.inputs, public_inputs(signature));
  const std::vector<ir::Port> outputs = ports_at(signature.outputs, public_outputs(signature));
  Slots given(inputs.size());
  Example example{.outputs = Slots(outputs.size())};

  if (folder_exists(path)) {
    given = read_numbered(path, "input", inputs);
    example.outputs = read_numbered(path, "output", outputs);
  } else if (const auto tensors = read_tensors(map_file(path), path);
             tensors.size() == 1 &&
             std::ssize(inputs) == 1 + std::ranges::count(inputs, ir::Role::TextBytes, &ir::Port::role)) {
    given[0] = fitted(tensors[0], inputs[0], path);
  } else {
    std::vector<std::string> names = names_of(inputs);
    for (const ir::Port& port : outputs) names.push_back(port.name);
    for (const StoredTensor& stored : tensors) {
      if (assign(stored, inputs, given, path) || assign(stored, outputs, example.outputs, path)) continue;
      fail("the test vector {} has an array {}, which is no input or output{}", path, quote(stored.name),
           suggest_and_list(stored.name, names, "inputs and outputs"));
    }
  }

  const auto bytes = std::ranges::find(inputs, ir::Role::TextBytes, &ir::Port::role) - inputs.begin();
  if (bytes < std::ssize(inputs)) given[bytes] = Tensor();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!given[i]) {
      fail(
          "the test vector {} lacks the input {}\n  give a .npz keyed by name, or a folder with input_{}.npy "
          "or .pb",
          path, quote(inputs[i].name), i);
    }
    example.inputs.push_back(*given[i]);
  }
  if (bytes < std::ssize(inputs)) example.inputs[bytes] = share_text(example.inputs);
  for (Tensor& input : example.inputs) input = input.with_text(nullptr);
  if (std::ranges::any_of(example.outputs, [](const auto& output) { return output && output->text(); }))
    fail("the test vector {} has strings for an output\n  leave them out, and compare them with run --expect",
         path);
  return example;
}

}  // namespace mlpk::check
