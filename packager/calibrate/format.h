// The precisions that a layer can have, and its weights in each.
#pragma once

#include "packager/calibrate/grid.h"

namespace mlpk::calibrate {

enum class Inputs : uint8_t {
  Bytes,   // on the grid of its site
  Blocks,  // bytes too, with a scale for each 32 that is found at the call
  Floats,
};

struct Format {
  DType weights = DType::F32;
  Inputs inputs = Inputs::Floats;
  auto operator<=>(const Format&) const = default;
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

// With Inputs::Bytes, layer.end = sum((code - zero) * stored) * scales + bias. Otherwise the node takes these
// weights in place of its own, and the bias is added to its result.
struct Narrowed {
  Tensor stored;      // [depth, filters]
  Matrix scales;      // a column for each block; none for floats
  int64_t block = 0;  // of the depth
  Channels bias;      // makes up for the mean error too; may be empty
};
Narrowed narrow(const Layer& layer, Format format, const Evidence& evidence);

// Rounds a layer's input as this format does.
void round_inputs(Inputs inputs, const Evidence& evidence, Positions x);

// Of the layer's result, on exact inputs from the held-out samples.
struct Noise {
  double share = 0;  // the square of its error, as a share of its own
  Channels weights;  // for each channel, the root mean square of the error that the weights alone make
};
Noise noise_of(const Layer& layer, Format format, const Narrowed& narrowed, const Evidence& evidence);

}  // namespace mlpk::calibrate
