#include "packager/import/custom.h"

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/import/values.h"

namespace mlpk::import {
namespace {

Tensor for_port(const Tensor& numbers, const ir::Port& port) {
  try {
    const Tensor tensor = converted(numbers, port.type.dtype);
    return tensor.size() == 1 ? tensor.reshaped(Extents(port.type.rank(), 1)) : tensor;
  } catch (const Error& error) {
    fail("its attribute {} does not fit: {}", quote(port.name), error.what());
  }
}

}  // namespace

ir::Values call_custom(ir::Builder& b, const ir::FunctionPtr& function, ir::Values operands,
                       NamedNumbers attributes, const NamedNumbers& offered) {
  const std::vector<ir::Port>& ports = function->signature().inputs;
  const std::string signature = signature_text(*function);
  if (!function->signature().states.empty())
    fail("{} has state, so it cannot compute an operator\n  make it a stage of a pipeline", signature);
  if (operands.size() > ports.size())
    fail("it has {} inputs, which is too many for {}", operands.size(), signature);

  const auto names = mapped<std::string>(attributes, &NamedNumbers::value_type::first);
  for (size_t i = operands.size(); i < ports.size(); ++i) {
    const std::string& name = ports[i].name;
    if (!attributes.contains(name) && !offered.contains(name)) {
      fail("it has neither an input nor an attribute for {} of {}{}", quote(name), signature,
           names.empty() ? "" : suggest_and_list(name, names, "attributes"));
    }
    operands.push_back(
        b.constant(for_port(attributes.contains(name) ? attributes.at(name) : offered.at(name), ports[i])));
    attributes.erase(name);
  }
  if (!attributes.empty()) {
    const auto& [name, numbers] = *attributes.begin();
    fail("its attribute {} would be ignored by {}\n  add the input {}: {} to that signature", quote(name),
         signature, printable(name), describe(numbers));
  }
  return b.call(function, std::move(operands));
}

}  // namespace mlpk::import
