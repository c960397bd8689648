// The flags of `mlpack run` that say how to read files which do not say it themselves.
#pragma once

#include "cli/run/preprocessing.h"
#include "formats/tensors/csv.h"

namespace mlpk::cli {

struct ReadingArguments {
  PreprocessingArguments preprocessing;
  Value hop, header, decimal, columns, integers, raw_type;
};

Command with_reading_flags(Command command, ReadingArguments& arguments);

// What integers mean for a quantised input or output of another type.
enum class Integers : uint8_t { Real, Stored };

struct Reading {
  PreprocessingByInput preprocessing;
  std::optional<int64_t> hop;
  CsvOptions csv;
  Values columns;  // names, numbers from 1, and ranges of those
  std::optional<Integers> integers;
  std::optional<DType> raw_type;
};

Reading parse_reading(const ReadingArguments& arguments);

}  // namespace mlpk::cli
