// Parts of a manifest in the words that messages use. Pass what holds a name through printable() or quote().
#pragma once

#include <string>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

// "backbone.features(image: f32[1,64]) -> (features: f32[1,32])"
std::string import_text(const Import& import);

// "scale 0.5 and zero point -128"
std::string quantization_text(const Quantization& quantization);

// The triple and the compiler's flags.
std::string machine_text(const Target& target);

}  // namespace mlpk::manifest
