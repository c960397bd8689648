#include "formats/package/manifest_text.h"

#include <fmt/format.h>

namespace mlpk::manifest {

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
