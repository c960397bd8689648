// Imports and interprets models, without compiling them: the quick way to test an importer.
//
// Each line of standard input is one request, with tabs between its fields:
//   MODEL  FOLDER  [input NAME FILE.pb | const NAME FILE.pb | dim NAME MIN MAX | shape NAME "1 3 8"]...
// The outputs go to FOLDER/output_N.pb. Each reply is one line: the exit status that `mlpack` would give
// (0, 1 or 70), the step that ended ("build" or "run"), and the message with tabs for its line breaks.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/tensor/text.h"
#include "packager/eval/interpreter.h"
#include "packager/import/import.h"

namespace mlpk {
namespace {

struct Request {
  std::string model;
  std::string folder;
  std::map<std::string, Tensor> inputs;
  import::Options options;
};

Request parse(const std::string& line) {
  std::istringstream fields(line);
  const auto next = [&] {
    std::string field;
    std::getline(fields, field, '\t');
    return field;
  };
  Request request = {next(), next()};
  for (std::string kind = next(); !kind.empty(); kind = next()) {
    const std::string name = next();
    if (kind == "dim") {
      request.options.dims[name] = {std::stoll(next()), std::stoll(next())};
    } else if (kind == "shape") {
      std::istringstream extents(next());
      std::vector<import::SizeRange>& shape = request.options.shapes[name];
      for (int64_t extent = 0; extents >> extent;) shape.push_back({extent, extent});
    } else {
      auto& tensors = kind == "const" ? request.options.constants : request.inputs;
      tensors[name] = onnx::parse_tensor_proto(map_file(next()).span()).tensor;
    }
  }
  return request;
}

void serve(const Request& request, std::string& step) {
  const std::vector<import::Model> models = import::import_models({request.model}, request.options);
  const ir::Graph& graph = models[0].graph;
  step = "run";
  std::vector<Tensor> inputs;
  inputs.reserve(graph.signature.inputs.size());
  for (const ir::Port& port : graph.signature.inputs) {
    if (port.role == ir::Role::TextBytes) {
      inputs.push_back(share_text(inputs));
    } else {
      inputs.push_back(port.role == ir::Role::Generator ? Tensor::zeros(DType::I64, {})
                                                        : request.inputs.at(port.name));
    }
  }
  std::vector<Tensor> outputs = eval::run(graph, inputs);
  const std::vector<ir::Port>& ports = graph.signature.outputs;
  const auto bytes = std::ranges::find(ports, ir::Role::TextBytes, &ir::Port::role) - ports.begin();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (ports[i].role == ir::Role::Text) outputs[i] = spans_within(outputs[i], outputs[bytes]);
    if (ports[i].role == ir::Role::Numbers) outputs[i] = outputs[i].with_text(nullptr);
    std::ofstream(fmt::format("{}/output_{}.pb", request.folder, i), std::ios::binary)
        << onnx::serialize_tensor_proto(graph.signature.outputs[i].name, outputs[i]);
  }
}

}  // namespace
}  // namespace mlpk

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    int status = 0;
    std::string step = "build";
    std::string message;
    try {
      mlpk::serve(mlpk::parse(line), step);
    } catch (const std::exception& error) {
      status = dynamic_cast<const mlpk::Error*>(&error) != nullptr ? 1 : 70;
      message = error.what();
    }
    std::ranges::replace(message, '\n', '\t');
    std::cout << status << ' ' << step << ' ' << message << '\n' << std::flush;
  }
}
