// The flags about pictures and recordings. `mlpack run` applies them, and `mlpack build` records them.
#pragma once

#include "cli/command.h"
#include "formats/package/preprocessing.h"

namespace mlpk::cli {

// Each is VALUE or INPUT=VALUE.
struct PreprocessingArguments {
  Values scale, mean, std, channel_order, layout, resize, shortest_edge, filter, sample_rate;
};

Command with_preprocessing_flags(Command command, PreprocessingArguments& arguments);

PreprocessingByInput parse_preprocessing(const PreprocessingArguments& arguments);

// A finite number, or a fraction such as 1/255. `what` names the flag in the UsageError.
double parse_real(std::string_view text, std::string_view what);

}  // namespace mlpk::cli
