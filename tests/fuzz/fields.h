// Fields of protobuf by their numbers, for the small ONNX models that some targets need beside their input.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>

namespace mlpk::fuzz {

inline std::string field(uint32_t number, const std::string& content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_bytes(number, content);
  return bytes;
}

inline std::string field(uint32_t number, int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(number, value);
  return bytes;
}

}  // namespace mlpk::fuzz
