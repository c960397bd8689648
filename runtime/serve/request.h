// From the body of an inference request to a function's arguments. It needs no socket and runs no package, so
// any bytes can be tried on it: they give a Request or an Error, in memory that is in proportion to them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"

namespace mlpk::serve {

inline constexpr std::string_view kJsonLengthHeader = "Inference-Header-Content-Length";

struct WantedOutput {
  size_t index = 0;  // among the function's outputs
  bool binary = false;
};

// Where a call stands among those that share state.
struct SequenceStep {
  std::string id;  // as JSON would have it, so that 7 is not "7"; empty if the request has none
  bool start = false;
  bool end = false;
};

struct Request {
  std::optional<std::string> id;
  std::vector<Tensor> inputs;  // in the function's order, with its types and ranks; the call checks extents
  std::vector<WantedOutput> outputs;
  SequenceStep sequence;
};

// `json_length` is the text of kJsonLengthHeader. Without it the whole body is JSON, and with 0 none of it.
Request parse_request(const manifest::Function& function, const Bytes& body,
                      const std::optional<std::string>& json_length);

}  // namespace mlpk::serve
