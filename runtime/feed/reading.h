// How to read files that do not say it themselves.
#pragma once

#include "formats/data/table.h"
#include "formats/package/preprocessing.h"

namespace mlpk::feed {

using Values = std::vector<std::string>;

// What integers mean for a quantised input or output of another type.
enum class Integers : uint8_t { Real, Stored };

struct Reading {
  PreprocessingByInput preprocessing;
  std::optional<int64_t> hop;
  CsvOptions csv;
  Values columns;  // names, numbers from 1, and ranges of those
  std::optional<Integers> integers;
  std::optional<DType> raw_type;
  std::optional<std::string> text;  // for the input that is one
  bool gives_sound = false;         // so that a sample rate is of use without a recording
  bool takes_stacks = false;        // an array with a further first axis, which counts calls
  Notes note = [](const std::string&) {};
};

}  // namespace mlpk::feed
