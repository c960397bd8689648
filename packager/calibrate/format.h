// The precisions that a layer can have, and its weights in each.
#pragma once

#include "formats/package/manifest.h"
#include "packager/calibrate/grid.h"

namespace mlpk::calibrate {

using Inputs = manifest::LayerInputs;  // Int8 is on the grid of the layer's site

struct Format {
  DType weights = DType::F32;
  Inputs inputs = Inputs::Float32;
};

// What the samples have shown of a layer's input.
struct Evidence {
  Moments moments;
  std::vector<Eigen::MatrixXf> factors;  // see Covariance
  Excerpt held_out;
  std::optional<Grid> grid;  // of its site, with a factor for each channel
};

// From the narrowest, which the recipe asks for, to the layer as it is. `is_slight` says that it takes a
// negligible share of the time.
std::vector<Format> formats_for(const Layer& layer, const Recipe& recipe, bool has_grid, bool is_slight);

// With Inputs::Int8, layer.end = sum((code - zero) * stored) * scales + bias. Otherwise the node takes these
// weights in place of its own, and the bias is added to its result.
struct Narrowed {
  Tensor stored;      // [depth, filters]
  Matrix scales;      // a column for each block; none for floats
  int64_t block = 0;  // of the depth
  Channels bias;      // makes up for the mean error too; may be empty
};

// Of the layer's result, on exact inputs from the held-out samples.
struct Noise {
  double share = 0;  // the square of its error, as a share of its own
  Channels weights;  // for each channel, the root mean square of the error that the weights alone make
};

// A layer in one format.
struct Candidate {
  Format format;
  std::optional<Narrowed> narrowed;  // none if the layer stays as it is
  Noise noise;
};
Candidate narrow(const Layer& layer, Format format, const Evidence& evidence);

using Choices = std::vector<const Candidate*>;  // by layer

// Rounds a layer's input as this format does.
void round_inputs(Inputs inputs, const Evidence& evidence, Positions x);

}  // namespace mlpk::calibrate
