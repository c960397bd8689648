#include "runtime/feed/blocks.h"

#include <algorithm>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/tensor/convert.h"
#include "formats/tensor/on_disk.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using manifest::Port;

int axis_of(const Port& port) { return static_cast<int>(port.stream.value().axis); }

size_t first_streamed(const manifest::Function& function) {
  return std::ranges::find_if(function.inputs, [](const Port& port) { return port.stream.has_value(); }) -
         function.inputs.begin();
}

SizeRange block_sizes(const manifest::Function& function) {
  const Port& port = function.inputs.at(first_streamed(function));
  const SizeRange range = range_of(function, port, axis_of(port));
  return {range.min, std::max<int64_t>(range.max, 1)};
}

int64_t length_of(const manifest::Function& function, const Tensors& inputs) {
  const size_t first = first_streamed(function);
  const int64_t length = inputs[first].shape()[axis_of(function.inputs[first])];
  for (size_t i = first; i < inputs.size(); ++i) {
    const Port& port = function.inputs[i];
    if (port.stream && (inputs[i].rank() != std::ssize(port.shape) ||
                        inputs[i].shape()[axis_of(port)] != length || (length > 0 && inputs[i].size() == 0)))
      fail("the input {} is {}, which is no signal of {}", quote(port.name), describe(inputs[i]),
           counted(length, "position"));
  }
  return length;
}

}  // namespace

bool takes_blocks(const manifest::Function& function) {
  return first_streamed(function) < function.inputs.size();
}

manifest::Function with_any_length(manifest::Function function) {
  if (!takes_blocks(function)) return function;
  const std::string length = "length";
  function.free_dims.insert(function.free_dims.begin(), {.name = length, .min = 0, .max = kMaxListedSize});
  for (Port& port : function.inputs) {
    if (port.stream) port.shape[axis_of(port)] = length;
  }
  return function;
}

int64_t block_count(const manifest::Function& function, const Tensors& inputs) {
  return ceil_div(length_of(function, inputs), block_sizes(function).max);
}

Tensors block_at(const manifest::Function& function, const Tensors& inputs, int64_t number) {
  const SizeRange sizes = block_sizes(function);
  const int64_t start = number * sizes.max;
  Extents positions(std::min(sizes.max, length_of(function, inputs) - start));
  std::iota(positions.begin(), positions.end(), start);
  Tensors block = inputs;
  for (size_t i = 0; i < block.size(); ++i) {
    const Port& port = function.inputs[i];
    if (!port.stream) continue;
    block[i] = take(inputs[i], axis_of(port), positions);
    if (std::ssize(positions) >= sizes.min) continue;
    Extents shape = block[i].shape();
    shape[axis_of(port)] = sizes.min - std::ssize(positions);
    Tensor silence = Tensor::zeros(port.dtype, shape);
    for (int64_t k = 0; port.quantization && k < silence.size(); ++k)
      silence.set_int(k, port.quantization->zero_point);
    block[i] = concatenate(Tensors{block[i], silence}, axis_of(port), sizes.min);
  }
  return block;
}

Tensors by_blocks(const manifest::Function& function, const Tensors& inputs, const Callee& callee,
                  const Notes& note) {
  const SizeRange sizes = block_sizes(function);
  const int64_t length = length_of(function, inputs);
  const int64_t calls = std::max<int64_t>(block_count(function, inputs), 1);
  std::map<size_t, Joiner> joiners;
  for (size_t i = 0; calls > 1 && i < function.outputs.size(); ++i) {
    const Port& port = function.outputs[i];
    if (port.stream) joiners.try_emplace(i, axis_of(port), checked_mul(calls, port.max_shape[axis_of(port)]));
  }
  Tensors outputs;
  for (int64_t call = 0; call < calls; ++call) {
    outputs = callee.call(block_at(function, inputs, call));
    for (auto& [i, joiner] : joiners) joiner.add(outputs[i]);
  }
  for (auto& [i, joiner] : joiners) outputs[i] = joiner.finish();
  if (calls > 1) note(fmt::format("{} positions are run in {} blocks of {}", length, calls, sizes.max));
  if (const int64_t silence = (calls - 1) * sizes.max + sizes.min - length; silence > 0)
    note(fmt::format("the last block is filled up with {} of silence", counted(silence, "position")));
  for (const Port& port : function.outputs) {
    if (port.stream && port.stream->delay > 0)
      note(fmt::format("{} is delayed by {}", quote(port.name), counted(port.stream->delay, "position")));
  }
  return outputs;
}

}  // namespace mlpk::feed
