// The protocol's answers about a model.
#pragma once

#include <vector>

#include "runtime/serve/model.h"
#include "runtime/serve/reply.h"
#include "runtime/serve/request.h"

namespace mlpk::serve {

Reply metadata_reply(const Model& model);

// As Triton has it. No batch is implied, so the dimensions are whole.
Reply configuration_reply(const Model& model);

// `outputs` has a tensor for each of the request's wanted outputs.
Reply inference_reply(const Model& model, const Request& request, const std::vector<Tensor>& outputs);

}  // namespace mlpk::serve
