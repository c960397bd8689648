// Recurrent layers, one direction at a time. The caller multiplies the inputs of all steps by their weights
// at once, so that a step is left with only the product that depends on the step before.
#pragma once

#include <functional>

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// (one step's input product [batch, gates * hidden], the states [batch, hidden]) -> the next states.
// The first state is the step's output.
using Cell = std::function<ir::Values(ir::Value, const ir::Values&)>;

// One gate's share of [..., gates * hidden].
ir::Value gate_share(ir::Builder& b, ir::Value x, int position, const ir::Dim& hidden);

struct Recurrence {
  ir::Value outputs;  // [steps, batch, hidden]
  ir::Values states;  // after the last step
};

// Runs the cell over `products` [steps, batch, gates * hidden]. With `lengths` [batch], a sequence's steps
// past its length give zeros and leave its states alone, and an empty sequence ends with states of zeros.
Recurrence run_cell(ir::Builder& b, const Cell& cell, ir::Value products, const ir::Values& states,
                    ir::Value lengths, bool backwards);

}  // namespace mlpk::ops
