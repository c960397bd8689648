#include "formats/package/manifest_text.h"

#include <fmt/format.h>

#include "formats/base/suggest.h"

namespace mlpk::manifest {

std::string port_text(const Port& port) { return port.name + ": " + type_text(port); }

std::string typed_name(const Port& port) { return quote(port.name) + " is " + printable(type_text(port)); }

std::string suggest_ports(std::string_view wanted, const std::vector<Port>& ports, std::string_view plural) {
  return suggest_and_list(wanted, names_of(ports), plural, mapped<std::string>(ports, port_text));
}

std::string import_text(const Import& import) {
  return import.package + "." + signature_text(import.function);
}

std::string quantization_text(const Quantization& quantization) {
  return fmt::format("scale {} and zero point {}", static_cast<float>(quantization.scale),
                     quantization.zero_point);
}

std::string machine_text(const Target& target) {
  std::string text = target.triple;
  for (const std::string& flag : target.flags) text += " " + flag;
  return text;
}

}  // namespace mlpk::manifest
