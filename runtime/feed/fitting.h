// From the numbers in a file to the type and shape of an input. Each change comes with a note, and one that
// could be meant in two ways is refused.
#pragma once

#include "runtime/feed/source.h"

namespace mlpk::feed {

// For any form but a picture or a recording. The number of rows and free sizes are not checked.
Tensor fitted(const Given& given, const manifest::Function& function, const manifest::Port& port,
              const Reading& reading);

// Real numbers in the port's type, quantised if need be.
Tensor from_reals(const Tensor& reals, const manifest::Port& port, const std::string& origin,
                  const Notes& note);

Tensor dequantize(const Tensor& stored, const manifest::Quantization& quantization);  // of float64

// Raw bytes as a vector of the port's type, or of the one that --raw-type gives.
Tensor raw_elements(const Given& given, const manifest::Port& port, const Reading& reading);

// Whether the numbers are those that a quantised port stores, and not those that it stands for.
bool are_stored(const Given& given, const Tensor& numbers, const manifest::Port& port,
                const Reading& reading);

}  // namespace mlpk::feed
