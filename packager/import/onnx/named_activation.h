// The activations that recurrent and fused operators name in an attribute.
#pragma once

#include <deque>
#include <functional>
#include <string_view>

#include "packager/ir/builder.h"

namespace mlpk::import {

// An activation takes what parameters it has off the front of these, and has defaults for when they run out.
struct ActivationParameters {
  std::deque<float> alphas;
  std::deque<float> betas;
};

// Letter case does not matter. Fails on an unknown name.
std::function<ir::Value(ir::Value)> named_activation(ir::Builder& b, std::string_view name,
                                                     ActivationParameters& parameters);

}  // namespace mlpk::import
