// The flags of `mlpack run`, and of `build --calibrate`, that say how to read files which do not say it
// themselves.
#pragma once

#include "cli/run/preprocessing.h"
#include "runtime/feed/reading.h"

namespace mlpk::cli {

struct ReadingArguments {
  PreprocessingArguments preprocessing;
  Value hop, header, decimal, columns, integers, raw_type;
};

Command with_reading_flags(Command command, ReadingArguments& arguments);

feed::Reading parse_reading(const ReadingArguments& arguments);

}  // namespace mlpk::cli
