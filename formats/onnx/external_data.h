// The files beside a model that hold its large tensors.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "formats/base/file.h"

namespace mlpk::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // Fails if `location` leaves the model's folder, by its spelling or through a symbolic link.
  Bytes read(const std::string& location, uint64_t offset, uint64_t length);

  // Of the files that have been read. One with several names counts once.
  std::vector<std::string> paths() const;
  int64_t size() const { return size_; }

 private:
  struct File {
    std::string path;
    Bytes bytes;
  };

  std::string model_path_;
  std::map<std::string, File> files_;  // by the path without links
  int64_t size_ = 0;
};

}  // namespace mlpk::onnx
