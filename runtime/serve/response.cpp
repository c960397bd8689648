#include "runtime/serve/response.h"

#include <fmt/format.h>

#include "formats/base/lists.h"
#include "formats/data/json_elements.h"
#include "formats/package/preprocessing.h"
#include "formats/package/strings.h"
#include "formats/value/building.h"
#include "formats/value/json.h"
#include "runtime/serve/generated/inference.h"

namespace mlpk::serve {
namespace {

std::vector<inference::TensorMetadata> metadata_of(const std::vector<manifest::Port>& ports) {
  std::vector<inference::TensorMetadata> all;
  for (const manifest::Port& port : ports) {
    inference::TensorMetadata& tensor = all.emplace_back();
    tensor.name = port.name;
    tensor.datatype = holds_strings(port) ? kStringDatatype : datatype_name(port.dtype);
    for (const manifest::Extent& extent : port.shape)
      tensor.shape.push_back(std::holds_alternative<int64_t>(extent) ? std::get<int64_t>(extent) : -1);
    tensor.max_shape = port.max_shape;
    if (!port.labels.empty()) tensor.labels = port.labels;
    if (!is_one_text(port) && !expectation_text(port).empty()) tensor.description = expectation_text(port);
  }
  return all;
}

void write_output(const std::string& name, const Tensor& tensor, bool binary, std::string& out) {
  out += fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}],)", json_string(name),
                     tensor.text() ? kStringDatatype : datatype_name(tensor.dtype()),
                     fmt::join(tensor.shape(), ","));
  if (binary) {
    out += fmt::format(R"("parameters":{{"binary_data_size":{}}})", binary_elements(tensor).size());
  } else {
    out += R"("data":)";
    write_json_elements(tensor, out);
  }
  out += '}';
}

}  // namespace

Reply metadata_reply(const Model& model) {
  const inference::ModelMetadata metadata = {
      .name = model.name,
      .versions = {model.version},
      .platform = "mlpack",
      .inputs = metadata_of(model.function.inputs),
      .outputs = metadata_of(model.function.outputs),
      .properties = {{"signature", manifest::signature_text(model.function)},
                     {"stateful", model.stateful ? "true" : "false"},
                     {"variant", model.variant}}};
  return {.body = value::to_json(metadata, value::JsonStyle::Compact)};
}

Reply configuration_reply(const Model& model) {
  const auto tensors = [](const std::vector<manifest::Port>& ports) {
    return json::array(mapped<json::Node>(metadata_of(ports), [](const inference::TensorMetadata& tensor) {
      const std::string type = tensor.datatype == kStringDatatype ? "STRING" : tensor.datatype;
      return json::object({{"name", json::string(tensor.name)},
                           {"data_type", json::string("TYPE_" + type)},
                           {"format", json::string("FORMAT_NONE")},
                           {"dims", json::array(mapped<json::Node>(tensor.shape, json::integer))}});
    }));
  };
  json::Node configuration = json::object({{"name", json::string(model.name)},
                                           {"platform", json::string("mlpack")},
                                           {"backend", json::string("mlpack")},
                                           {"max_batch_size", json::integer(0)},
                                           {"input", tensors(model.function.inputs)},
                                           {"output", tensors(model.function.outputs)}});
  if (model.stateful) configuration.add("sequence_batching", json::object({}));
  return {.body = value::print_json(configuration, value::JsonStyle::Compact)};
}

Reply inference_reply(const Model& model, const Request& request, const std::vector<Tensor>& outputs) {
  Reply reply;
  std::string& body = reply.body;
  body = fmt::format(R"({{"model_name":{},"model_version":{},)", json_string(model.name),
                     json_string(model.version));
  if (request.id) body += fmt::format(R"("id":{},)", json_string(*request.id));
  body += R"("outputs":[)";
  std::vector<const Tensor*> binary;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const WantedOutput& wanted = request.outputs[i];
    if (i > 0) body += ',';
    write_output(model.function.outputs[wanted.index].name, outputs[i], wanted.binary, body);
    if (wanted.binary) binary.push_back(&outputs[i]);
  }
  body += "]}";
  if (binary.empty()) return reply;

  reply.content_type = "application/octet-stream";
  reply.headers.emplace_back(kJsonLengthHeader, std::to_string(body.size()));
  for (const Tensor* tensor : binary) body += binary_elements(*tensor).text();
  return reply;
}

}  // namespace mlpk::serve
