// What a package has gained and lost by calibration, as `build` and `inspect` say it.
#pragma once

#include <string>

#include "formats/package/manifest.h"

namespace mlpk::cli {

// Indented lines, with no newline after the last. The manifest has a calibration.
std::string calibration_text(const manifest::Manifest& manifest);

}  // namespace mlpk::cli
