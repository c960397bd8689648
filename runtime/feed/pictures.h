// Pictures as inputs, and outputs as pictures.
#pragma once

#include "formats/media/picture.h"
#include "runtime/feed/source.h"

namespace mlpk::feed {

// One row of the input: resized, normalised, and in its layout and type.
Tensor picture_input(const Given& given, const manifest::Function& function, const manifest::Port& port,
                     const spec::Preprocessing& choices, const Notes& note);

// [channels, 256]: the element that each level of each of the model's channels becomes in the above.
Tensor pixel_table(const manifest::Port& port, spec::Preprocessing choices, int64_t channels,
                   const Notes& note);

// Eight bits a sample. The range of real values is chosen from those that there are, and noted. `choices` are
// those of the picture that went in, whose layout and channel order the output is taken to have.
media::Picture output_picture(const Tensor& output, const manifest::Port& port,
                              const spec::Preprocessing& choices, const Notes& note);

}  // namespace mlpk::feed
