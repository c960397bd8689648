#include "runtime/serve/request.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/data/json_elements.h"
#include "formats/package/manifest_text.h"
#include "formats/package/strings.h"
#include "formats/tensor/text.h"
#include "formats/value/json.h"
#include "runtime/serve/generated/inference.h"
#include "runtime/serve/outline.h"

namespace mlpk::serve {
namespace {

size_t json_size(const Bytes& body, const std::optional<std::string>& header) {
  if (!header) return body.size();
  const size_t size = parse_all<size_t>(*header).value_or(0);
  if (size == 0 || size > body.size()) {
    fail("{} must be the length of the JSON at the start of the body's {} bytes, but is {}",
         kJsonLengthHeader, body.size(), quote(*header));
  }
  return size;
}

// An id has 64 bits without a sign. The parser keeps the digits of one that no int64_t holds.
void wrap_unsigned(value::Node& id) {
  if (id.kind == value::Node::Kind::Int && id.integer < 0) fail("a sequence_id cannot be negative");
  if (const auto number = parse_all<uint64_t>(id.text); number && id.kind == value::Node::Kind::Float) {
    id.kind = value::Node::Kind::Int;
    id.integer = static_cast<int64_t>(*number);
  }
}

// A request of the older protocol has "instances", so the keys that were found are worth showing.
inference::InferenceRequest read_outline(const std::string& json) {
  value::Node root = value::parse_json(json, "the request");
  for (value::Node& member : root.items) {
    for (value::Node& parameter : member.items) {
      if (member.key == "parameters" && parameter.key == "sequence_id") wrap_unsigned(parameter);
    }
  }
  if (root.find("inputs") == nullptr) {
    const auto keys = mapped<std::string>(root.items, &value::Node::key);
    const std::vector<std::string> close = suggestions("inputs", keys);
    fail(R"(the request has no "inputs"{})"
         "\n"
         R"(  its form is {{"inputs": [{{"name": ..., "datatype": ..., "shape": [...], "data": [...]}}]}})",
         close.empty() ? "" : fmt::format("\n  is {} a misspelling of it?", quote(close[0])));
  }
  inference::InferenceRequest request;
  from_node(value::Cursor(root, "the request", value::Unknown::Ignore), request);
  return request;
}

size_t port_index(const std::vector<manifest::Port>& ports, const std::string& name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &manifest::Port::name);
  if (found != ports.end()) return found - ports.begin();
  fail("the model has no {} {}{}", kind, quote(name), suggest_ports(name, ports, fmt::format("{}s", kind)));
}

[[noreturn]] void fail_for_shared_memory(std::string_view what) {
  fail("{} names a shared memory region, which this server does not offer\n  send it as binary data", what);
}

void check_type(const inference::RequestInput& input, const manifest::Port& port, std::string_view what) {
  const std::string_view datatype = holds_strings(port) ? kStringDatatype : datatype_name(port.dtype);
  if (input.datatype != datatype)
    fail("{} must have the datatype {}, but has {}", what, quote(datatype), quote(input.datatype));
  if (input.shape.size() != port.shape.size() ||
      std::ranges::any_of(input.shape, [](int64_t extent) { return extent < 0; })) {
    fail("{} must be {}, but is {}", what, printable(manifest::type_text(port)),
         describe(port.dtype, input.shape));
  }
}

// `binary` is what is left of the bytes after the JSON, and loses this input's.
Tensor read_input(const inference::RequestInput& input, const manifest::Port& port,
                  std::optional<std::string_view> data, Bytes& binary) {
  const std::string what = "input " + quote(port.name);
  const inference::InputParameters parameters = input.parameters.value_or(inference::InputParameters{});
  if (parameters.shared_memory_region) fail_for_shared_memory(what);
  check_type(input, port, what);
  if (!parameters.binary_data_size) {
    if (!data) fail(R"({} has neither "data" nor the parameter "binary_data_size")", what);
    if (holds_strings(port)) return read_json_strings(*data, input.shape, what);
    return read_json_elements(*data, port.dtype, input.shape, what);
  }

  const int64_t size = *parameters.binary_data_size;
  if (data) fail(R"({} has both "data" and the parameter "binary_data_size")", what);
  if (size < 0 || size > std::ssize(binary)) {
    fail(
        "{} has a binary_data_size of {}, but {} bytes are left after the JSON\n  the header {} says where "
        "the JSON ends",
        what, size, binary.size(), kJsonLengthHeader);
  }
  const Bytes own = binary.slice(0, size);
  binary = binary.slice(size, binary.size() - size);
  if (holds_strings(port)) return read_binary_strings(own.text(), input.shape, what);
  return read_binary_elements(own, port.dtype, input.shape, what);
}

// Some encoders write every field, with null for those that have no value.
std::optional<std::string_view> data_of(const Outline& outline, size_t position) {
  const auto found = outline.data.find(position);
  if (found == outline.data.end() || trimmed(found->second) == "null") return std::nullopt;
  return found->second;
}

std::vector<Tensor> read_inputs(const manifest::Function& function,
                                const inference::InferenceRequest& request, const Outline& outline,
                                Bytes binary) {
  std::vector<Tensor> tensors(function.inputs.size());
  std::vector<bool> given(tensors.size());
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    inference::RequestInput input = request.inputs[i];
    const size_t index = port_index(function.inputs, input.name, "input");
    // Many clients have no scalars, and a text is one.
    if (function.inputs[index].fallback && input.shape == Extents{1}) input.shape.clear();
    if (is_one_text(function.inputs[index]) && input.shape.empty()) input.shape = {1};
    if (given[index]) fail("input {} is given twice", quote(input.name));
    given[index] = true;
    tensors[index] = read_input(input, function.inputs[index], data_of(outline, i), binary);
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i] && function.inputs[i].fallback) tensors[i] = fallback_of(function.inputs[i]);
    if (given[i] || function.inputs[i].fallback) continue;
    fail("input {} is missing\n  {}", quote(function.inputs[i].name),
         printable(manifest::signature_text(function)));
  }
  if (binary.size() > 0)
    fail("the body has {} bytes more than its JSON and each input's binary_data_size", binary.size());
  return tensors;
}

std::vector<WantedOutput> wanted_outputs(const manifest::Function& function,
                                         const inference::InferenceRequest& request, bool binary) {
  std::vector<WantedOutput> wanted;
  if (!request.outputs || request.outputs->empty()) {
    for (size_t i = 0; i < function.outputs.size(); ++i) wanted.push_back({i, binary});
    return wanted;
  }
  for (const inference::RequestOutput& output : *request.outputs) {
    const std::string what = "output " + quote(output.name);
    const size_t index = port_index(function.outputs, output.name, "output");
    if (std::ranges::count(wanted, index, &WantedOutput::index) > 0) fail("{} is asked for twice", what);
    const inference::OutputParameters parameters = output.parameters.value_or(inference::OutputParameters{});
    if (parameters.shared_memory_region) fail_for_shared_memory(what);
    if (parameters.classification != 0)
      fail("{} asks for a classification, which this server does not offer\n  ask for the tensor itself",
           what);
    wanted.push_back({index, parameters.binary_data.value_or(binary)});
  }
  return wanted;
}

std::string sequence_id(const inference::RequestParameters& parameters) {
  if (!parameters.sequence_id) return {};
  if (const auto* number = std::get_if<int64_t>(&*parameters.sequence_id))
    return *number == 0 ? "" : std::to_string(static_cast<uint64_t>(*number));
  const auto& text = std::get<std::string>(*parameters.sequence_id);
  return text.empty() ? "" : quote(text);
}

// The body is the only input, whose size decides one free extent. A further one must be that of a batch.
Request raw_request(const manifest::Function& function, const Bytes& body) {
  if (std::ranges::count(function.inputs, std::optional<double>(), &manifest::Port::fallback) != 1 ||
      function.inputs[0].fallback) {
    fail("with {} of 0 the body is one input, but the model has {}", kJsonLengthHeader,
         function.inputs.size());
  }
  const manifest::Port& port = function.inputs[0];
  const std::string what = "input " + quote(port.name);
  Request request = {.inputs = mapped<Tensor>(function.inputs, manifest::fallback_of),
                     .outputs = wanted_outputs(function, {}, true)};
  Extents shape;
  std::vector<int64_t> free_axes;
  int64_t step = byte_size(port.dtype);
  for (const manifest::Extent& extent : port.shape) {
    const auto* size = std::get_if<int64_t>(&extent);
    if (size == nullptr) free_axes.push_back(std::ssize(shape));
    step *= shape.emplace_back(size != nullptr ? *size : 1);
  }
  if (holds_strings(port)) {
    if (step != byte_size(port.dtype)) fail("a raw body is one string, but {} has more", what);
    request.inputs[0] = text_tensor(shape, std::vector{std::string(body.text())});
    return request;
  }
  if (free_axes.size() > 1 && port.row_axis) std::erase(free_axes, *port.row_axis);
  if (free_axes.size() > 1) {
    fail("{} is {}, whose shape does not follow from a raw body\n  send JSON before it", what,
         printable(manifest::type_text(port)));
  }
  if (!free_axes.empty() && step > 0)
    shape[free_axes[0]] = std::max<int64_t>(std::ssize(body) / step, body.size() > 0 ? 1 : 0);
  request.inputs[0] = read_binary_elements(body, port.dtype, shape, what);
  return request;
}

}  // namespace

Request parse_request(const manifest::Function& function, const Bytes& body,
                      const std::optional<std::string>& json_length) {
  if (json_length == "0") return raw_request(function, body);
  const size_t size = json_size(body, json_length);
  const Outline outline = outline_of(body.text().substr(0, size));
  const inference::InferenceRequest request = read_outline(outline.json);
  const inference::RequestParameters parameters = request.parameters.value_or(inference::RequestParameters{});
  return {.id = request.id,
          .inputs = read_inputs(function, request, outline, body.slice(size, body.size() - size)),
          .outputs = wanted_outputs(function, request, parameters.binary_data_output),
          .sequence = {sequence_id(parameters), parameters.sequence_start, parameters.sequence_end}};
}

}  // namespace mlpk::serve
