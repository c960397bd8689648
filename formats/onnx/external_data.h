// The files beside a model that hold its large tensors.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "formats/file.h"

namespace mlpk::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // Fails if `location` leaves the model's folder, by its spelling or through a symbolic link.
  Bytes read(const std::string& location, uint64_t offset, uint64_t length);

  std::vector<std::string> paths() const;

 private:
  std::string model_path_;
  std::map<std::string, Bytes> files_;  // by path
};

}  // namespace mlpk::onnx
