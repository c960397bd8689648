// Parts of a manifest in the words that messages use. Pass what holds a name through printable() or quote().
#pragma once

#include <string>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

// "image: f32[1,64]"
std::string port_text(const Port& port);

// `"image" is f32[1,64]`, which is printable already.
std::string typed_name(const Port& port);

// suggest_and_list() for a port's name, with the types in its list.
std::string suggest_ports(std::string_view wanted, const std::vector<Port>& ports, std::string_view plural);

// "backbone.features(image: f32[1,64]) -> (features: f32[1,32])"
std::string import_text(const Import& import);

// "scale 0.5 and zero point -128"
std::string quantization_text(const Quantization& quantization);

// The triple and the compiler's flags.
std::string machine_text(const Target& target);

}  // namespace mlpk::manifest
