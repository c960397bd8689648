#include "formats/package/strings.h"

#include "formats/base/lists.h"
#include "formats/tensor/text.h"

namespace mlpk::manifest {
namespace {

bool holds_bytes(const Port& port) { return port.text == TextPart::Bytes; }

}  // namespace

bool has_whole_text(const std::vector<Port>& ports) {
  const auto is_typed = [](const Port& port) {
    return !port.text || (holds_strings(port) ? port.dtype == DType::I64
                                              : port.dtype == DType::U8 && port.shape.size() == 1);
  };
  const auto count = std::ranges::count_if(ports, holds_bytes);
  return std::ranges::all_of(ports, is_typed) && count <= 1 &&
         (count == 1 || std::ranges::none_of(ports, holds_strings));
}

Function without_text_bytes(Function function) {
  std::erase_if(function.inputs, holds_bytes);
  std::erase_if(function.outputs, holds_bytes);
  return function;
}

std::vector<Tensor> add_text_bytes(const std::vector<Port>& ports, std::vector<Tensor> inputs) {
  const auto port = std::ranges::find_if(ports, holds_bytes);
  if (port == ports.end()) return inputs;
  const Tensor bytes = share_text(inputs);
  inputs.insert(inputs.begin() + (port - ports.begin()), bytes);
  return inputs;
}

std::vector<Tensor> take_text_bytes(const std::vector<Port>& ports, std::vector<Tensor> outputs) {
  const auto position = std::ranges::find_if(ports, holds_bytes) - ports.begin();
  if (position == std::ssize(ports)) return outputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (holds_strings(ports[i])) outputs[i] = spans_within(outputs[i], outputs[position]);
  }
  outputs.erase(outputs.begin() + position);
  return outputs;
}

}  // namespace mlpk::manifest
