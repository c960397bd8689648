#include "formats/package/strings.h"

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/suggest.h"
#include "formats/tensor/text.h"

namespace mlpk::manifest {
namespace {

bool holds_bytes(const Port& port) { return port.text == TextPart::Bytes; }

}  // namespace

bool has_whole_text(const std::vector<Port>& ports) {
  const auto is_typed = [](const Port& port) {
    return !port.text || (port.text == TextPart::Spans ? port.dtype == DType::I64
                                                       : port.dtype == DType::U8 && port.shape.size() == 1);
  };
  const auto count = std::ranges::count_if(ports, holds_bytes);
  return std::ranges::all_of(ports, is_typed) && count <= 1 &&
         (count == 1 || std::ranges::none_of(ports, holds_strings));
}

Function without_text_bytes(Function function) {
  std::erase_if(function.inputs, holds_bytes);
  std::erase_if(function.outputs, holds_bytes);
  for (auto* ports : {&function.inputs, &function.outputs}) {
    for (Port& port : *ports) {
      if (is_one_text(port))
        port = {.name = port.name,
                .dtype = DType::I64,
                .shape = {1},
                .max_shape = {1},
                .row_axis = 0,
                .text = port.text};
    }
  }
  return function;
}

std::vector<Tensor> add_text_bytes(const std::vector<Port>& ports, std::vector<Tensor> inputs) {
  auto input = inputs.begin();
  for (const Port& one : ports) {
    if (is_one_text(one)) {
      if (input->size() != 1) fail("input {} is one text, but is given {}", quote(one.name), input->size());
      const std::string_view text = string_at(*input, 0);
      *input = Tensor::from_bytes(DType::U8, {std::ssize(text)}, text.data());
    }
    if (!holds_bytes(one)) ++input;
  }
  const auto port = std::ranges::find_if(ports, holds_bytes);
  if (port == ports.end()) return inputs;
  const Tensor bytes = share_text(inputs);
  inputs.insert(inputs.begin() + (port - ports.begin()), bytes);
  return inputs;
}

std::vector<Tensor> take_text_bytes(const std::vector<Port>& ports, std::vector<Tensor> outputs) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (is_one_text(ports[i]))
      outputs[i] = text_tensor({1}, std::vector{std::string(outputs[i].data<char>(),
                                                            outputs[i].data<char>() + outputs[i].size())});
  }
  const auto position = std::ranges::find_if(ports, holds_bytes) - ports.begin();
  if (position == std::ssize(ports)) return outputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (holds_strings(ports[i])) outputs[i] = spans_within(outputs[i], outputs[position]);
  }
  outputs.erase(outputs.begin() + position);
  return outputs;
}

Tensor fallback_of(const Port& port) {
  return Tensor::from_doubles(port.dtype, {}, std::vector{port.fallback.value_or(0)});
}

}  // namespace mlpk::manifest
