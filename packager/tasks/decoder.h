// A folder's decoder, and its encoder if it has one, as the parts of prelude/mlpk_decoder.h.
#pragma once

#include "packager/prelude/mlpk_settings.h"
#include "packager/tasks/building.h"
#include "packager/tasks/folder.h"

namespace mlpk::tasks {

struct Decoder {
  std::vector<ir::FunctionPtr> parts;
  mlpk_decoding settings{};  // without its places and lists
  Dim source;                // the positions of the encoder's result
};

// `encoder` has been imported, and its free dimension, if it has one, is called "source".
Decoder read_decoder(Folder& folder, int64_t context, std::optional<ir::Graph> encoder = std::nullopt);

// Whether the model takes keys and values of earlier positions.
bool takes_cache(const import::Nameable& names);

}  // namespace mlpk::tasks
