// ONNX nodes that the user's own functions compute.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "packager/import/onnx/datum.h"

namespace mlpk::import {

// "com.example.Swish", or "Relu" in the default domain.
std::string operator_name(const std::string& domain, const std::string& op_type);

// Those of all the model's nodes, in subgraphs and in the functions that it calls too.
std::set<std::string> operator_names(const onnx::Model& model);

std::vector<Datum> import_custom(ir::Builder& b, const ir::FunctionPtr& function, const onnx::Node& node,
                                 const std::vector<Datum>& inputs);

}  // namespace mlpk::import
