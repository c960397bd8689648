#include "packager/import/generator.h"

#include <bit>

#include "packager/ops/random.h"

namespace mlpk::import {

ir::Value Generator::key(ir::Builder& b, std::optional<float> seed) {
  if (!counter_) {
    ir::Builder top(b.graph());  // `b` may be within a region
    counter_ = top.input("random_counter", {DType::I64, {}});
    b.graph().signature.inputs.back().role = ir::Role::Generator;
  }
  ir::Value key = ops::mix(b, counter_, b.size(seed ? int64_t{std::bit_cast<uint32_t>(*seed)} : -++nodes_));
  for (const ir::Value trip : b.trips()) key = ops::mix(b, key, trip);
  return key;
}

void Generator::finish(ir::Builder& b) const {
  if (!counter_) return;
  ir::Signature& signature = b.graph().signature;
  const auto input = std::ranges::find(signature.inputs, ir::Role::Generator, &ir::Port::role);
  signature.states.push_back(
      {static_cast<int>(input - signature.inputs.begin()), static_cast<int>(signature.outputs.size())});
  b.output("next_random_counter", b.add(counter_, 1.0));
  signature.outputs.back().role = ir::Role::Generator;
}

}  // namespace mlpk::import
