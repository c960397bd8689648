// The files that `mlpack run -o` writes.
#pragma once

#include <string>
#include <vector>

#include "cli/run/outputs.h"
#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"

namespace mlpk::cli {

struct OutputRequest {
  std::string path;
  std::string format;                  // the extension of the files in a folder
  std::vector<std::string> labels;     // for the header of a .csv
  spec::Preprocessing picture;         // for a .png
  std::optional<int64_t> sample_rate;  // for a .wav
};

// By its extension, a path is a .npz, .json or .csv of all outputs, a .npy, .pb, .png or .wav of the only
// one, or else a folder of output_N files.
bool names_a_folder(const std::string& path);
void write_outputs(const manifest::Function& function, const Outputs& chosen, const OutputRequest& request);

}  // namespace mlpk::cli
