// Tensor files of every kind that the command takes and writes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/data/npy.h"

namespace mlpk {

// Reads .npy, .npz or an ONNX TensorProto. The first two are known by their content, whatever the file is
// called. Tensors of a .npz are named by their keys.
std::vector<StoredTensor> read_tensors(const Bytes& bytes, const std::string& origin);

// The file's only tensor or, where it holds several, the one called `name`.
StoredTensor read_tensor_file(const std::string& path, const std::string& name);

Chunks write_npz(std::span<const StoredTensor> tensors);

}  // namespace mlpk
