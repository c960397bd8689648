// Which value each input of a pipeline's stages gets, worked out from names alone.
#pragma once

#include <string>
#include <vector>

#include "formats/tensor/tensor.h"
#include "packager/compose/spec_file.h"
#include "packager/ir/function.h"

namespace mlpk::compose {

struct Source {
  enum class Kind : uint8_t { Stage, Input, File, Number, State };
  Kind kind = Kind::State;
  std::string name;          // "scale.image" or "input.raw"
  std::optional<int> stage;  // whose output it is
  Tensor constant;
  int64_t slide = 0;  // if not 0, it gives only this many of the input's last elements
};

struct Stage {
  std::string name;
  ir::FunctionPtr callee;
  Place place;
  std::vector<Source> sources;  // by input
};

struct Wiring {
  std::vector<Stage> stages;
  std::vector<std::pair<std::string, Source>> outputs;
};

// The prefix of a Source that is one of the pipeline's own inputs.
inline constexpr std::string_view kInputPrefix = "input.";

// `callees` has one for each stage. The files of constants are added to `files`.
Wiring wire(const SpecFile& file, const spec::FunctionSpec& pipeline, const Place& place,
            const std::vector<ir::FunctionPtr>& callees, std::vector<std::string>& files);

}  // namespace mlpk::compose
