// A signal of any length, for a function that was built with --stream.
#pragma once

#include "runtime/feed/batches.h"

namespace mlpk::feed {

bool takes_blocks(const manifest::Function& function);

// The function as by_blocks() makes it look: its streamed inputs take any length.
manifest::Function with_any_length(manifest::Function function);

int64_t block_count(const manifest::Function& function, const Tensors& inputs);

// The inputs of the call with this number. Silence fills a block that would be too short.
Tensors block_at(const manifest::Function& function, const Tensors& inputs, int64_t number);

// Joins the blocks of each streamed output, and gives the others as the last call does.
Tensors by_blocks(const manifest::Function& function, const Tensors& inputs, const Callee& callee,
                  const Notes& note);

}  // namespace mlpk::feed
