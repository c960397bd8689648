// Each node is first copied in floats, and a layer on bytes gives its sums as floats. At a site, the bytes
// are then made from as far back as they can be: by the layer itself, or by a sum of bytes. The floats that
// this leaves unused are dead.
#include "packager/calibrate/rewrite.h"

#include <cfloat>
#include <set>

#include "formats/base/checked.h"
#include "packager/ir/operands.h"
#include "packager/ops/integer.h"
#include "packager/ops/quantize.h"
#include "packager/ops/quantized_layers.h"

namespace mlpk::calibrate {
namespace {

using ir::Builder;
using ir::Values;
using passes::Copier;

// The instructions of x86 take unsigned bytes, and the routines for small processors signed ones.
DType byte_type(const Model& model) {
  return model.recipe.is_small || model.recipe.has_integer_ports ? DType::I8 : DType::U8;
}

Value along_channels(Builder& b, const Channels& numbers) {
  return (numbers == numbers[0]).all() ? b.scalar(DType::F32, numbers[0])
                                       : b.constant(to_tensor(numbers, {numbers.size()}));
}

// As floats, in the shape of the node's operand.
Value weights_of(Builder& b, const Layer& layer, const Narrowed& narrowed) {
  const Value operand = layer.node->inputs[layer.is_table() ? 0 : 1];
  const int64_t blocks = narrowed.scales.cols();
  if (layer.is_table() || layer.is_tied) {
    const auto by_rows = [&](const Tensor& tensor) {
      const Value turned = b.transpose(b.constant(tensor), {1, 0});
      return b.constant(eval::Known(tensor.byte_count()).constant(turned).value(), layer.weights.name);
    };
    const Value stored = by_rows(narrowed.stored);
    const Value rows =
        blocks == 0 ? b.cast(stored, DType::F32)
                    : b.dequantize(stored, by_rows(to_tensor(narrowed.scales, {blocks, layer.filters})), {},
                                   {1, narrowed.block});
    return layer.is_table() ? rows : b.reshape(b.transpose(rows, {1, 0}), operand.shape());
  }
  const Extents shape = ir::to_extents(operand.shape()).value();
  const Value stored = b.constant(narrowed.stored.reshaped(shape), layer.weights.name);
  if (blocks == 0) return b.cast(stored, DType::F32);
  Extents counts = blocks == 1 ? Extents(shape.size(), 1) : shape;
  ir::Ints sizes(shape.size(), 1);
  counts.back() = layer.filters;
  if (blocks > 1) counts.end()[-2] = ceil_div(shape.end()[-2], sizes.end()[-2] = narrowed.block);
  return b.dequantize(stored, b.constant(to_tensor(narrowed.scales, counts)), {}, sizes);
}

class Narrower {
 public:
  Narrower(const Model& model, const Grids& grids, const Choices& choices)
      : model_(model), grids_(grids), choices_(choices), dtype_(byte_type(model)) {
    for (size_t i = 0; i < choices.size(); ++i) {
      const Layer& layer = model.layers[i];
      for (Value x = layer.node->result(); takes_bytes(i) && x != layer.end;
           x = model.users.only(x)->result())
        folded_.insert(x.node);
    }
  }

  std::optional<Values> node(Builder& b, Copier& copier, const ir::Node& node) {
    if (folded_.contains(&node)) return Values();
    if (const auto layer = node.types.size() == 1 ? layer_on_bytes(node.result()) : std::nullopt)
      return Values{as_floats(b, *layer)};
    const auto found = model_.layer_at.find(&node);
    if (found == model_.layer_at.end() || !choices_[found->second]->narrowed) return std::nullopt;
    const Layer& layer = model_.layers[found->second];
    const Narrowed& narrowed = weights(found->second);
    Values inputs = copier.at(node.inputs);
    inputs[layer.is_table() ? 0 : 1] = weights_of(b, layer, narrowed);
    if (choices_[found->second]->format.inputs == Inputs::Int8Blocks)
      inputs[0] = ops::round_in_runs(b, inputs[0], ir::kLongestRun);
    const Value result = b.clone(node, inputs);
    return Values{narrowed.bias.size() == 0 ? result : b.add(result, along_channels(b, narrowed.bias))};
  }

  Value value(Builder& b, Value old, Value floats) {
    floats_[old] = unrounded_[old] = floats;
    const auto found = model_.site_at.find(old);
    if (found == model_.site_at.end() || !grids_[found->second]) {
      const Grid* grid =
          keeps_channels(old) && replaced_.contains(old.input(0)) ? replaced_.at(old.input(0)) : nullptr;
      if (grid == nullptr || (grid->offsets != 0).any()) return floats;
      bytes_[old] = moved(b, old, bytes_.at(old.input(0)), *grid);
      return replace(b, old, *grid);
    }
    const Site& site = model_.sites[found->second];
    const Grid& grid = grids_[found->second].value();
    const int64_t on_bytes = std::ranges::count_if(site.readers, [&](size_t i) { return takes_bytes(i); });
    const Value source = unbounded(model_, old).value;
    const bool is_wanted = site.readers.empty() ? layer_on_bytes(source) || adds_bytes(source) : on_bytes > 0;
    if (!is_wanted && !site.is_port) return floats;
    const bool replaces = site.is_port || (on_bytes == std::ssize(site.readers) && !site.keeps_floats);
    bytes_[old] = replaces ? stored(b, old, grid) : quantized(b, floats, grid);
    return replaces ? replace(b, old, grid) : floats;
  }

 private:
  // From here on, the value's floats are those of its bytes.
  Value replace(Builder& b, Value old, const Grid& grid) {
    replaced_[old] = &grid;
    const Value zero = b.scalar(dtype_, stored_zero(grid));
    const Value scaled = b.dequantize(bytes_.at(old), along_channels(b, grid.step * grid.factors), zero);
    return floats_[old] = (grid.offsets == 0).all() ? scaled : b.add(scaled, along_channels(b, grid.offsets));
  }

  int32_t stored_zero(const Grid& grid) const { return grid.zero + static_cast<int32_t>(min_value(dtype_)); }
  bool takes_bytes(size_t layer) const { return choices_[layer]->format.inputs == Inputs::Int8; }
  const Narrowed& weights(size_t layer) const { return choices_[layer]->narrowed.value(); }

  std::optional<size_t> layer_on_bytes(Value end) const {
    const auto found = model_.layer_ending_at.find(end);
    return found != model_.layer_ending_at.end() && takes_bytes(found->second) ? std::optional(found->second)
                                                                               : std::nullopt;
  }

  bool adds_bytes(Value sum) const {
    return model_.recipe.is_small && is(sum, ir::Fn::Add) &&
           std::ranges::all_of(sum.node->inputs, [&](Value term) {
             return replaced_.contains(term) && replaced_.at(term)->is_uniform() && term.type() == sum.type();
           });
  }

  Value quantized(Builder& b, Value x, const Grid& grid) const {
    if ((grid.offsets != 0).any()) x = b.sub(x, along_channels(b, grid.offsets));
    return b.quantize(b.mul(x, along_channels(b, (grid.step * grid.factors).inverse())),
                      {1, stored_zero(grid)}, dtype_);
  }

  Value moved(Builder& b, Value old, Value bytes, const Grid& grid) const {
    Values inputs = {bytes};
    if (old.is<ir::Pad>()) inputs.push_back(b.scalar(dtype_, stored_zero(grid)));
    return b.one(old.node->op, inputs, {dtype_, old.shape()});
  }

  Value input_bytes(Builder& b, Value old, const Grid& grid) const {
    return keeps_channels(old) ? moved(b, old, input_bytes(b, old.input(0), grid), grid) : bytes_.at(old);
  }

  // A shifted grid has no one code for the padding.
  std::pair<Value, ir::Window> input_of(Builder& b, const Layer& layer, const Grid& grid) const {
    const auto* conv = layer.node->as<ir::Conv>();
    ir::Window window = conv != nullptr ? conv->window : ir::Window();
    if (!layer.is_padded() || (grid.offsets == 0).all())
      return {input_bytes(b, layer.activations(), grid), window};
    const Value padded = ops::pad_for_window(b, unrounded_.at(layer.activations()), 0.0,
                                             ir::to_extents(layer.node->inputs[1].shape()).value(), window,
                                             ops::spatial_shape(layer.node->result()));
    return {quantized(b, padded, grid), window};
  }

  // Of a value whose floats nothing needs.
  Value stored(Builder& b, Value old, const Grid& grid) {
    const auto of_operand = [&](Value operand, const Grid& own) {
      return model_.has_one_user(operand) && !bytes_.contains(operand)
                 ? stored(b, operand, own)
                 : quantized(b, floats_.at(operand), own);
    };
    if (keeps_channels(old) && (!old.is<ir::Pad>() || (grid.offsets == 0).all()))
      return moved(b, old, of_operand(old.input(0), grid), grid);
    if (old.is<ir::Reshape, ir::Transpose>() && grid.is_uniform())
      return moved(b, old, of_operand(old.input(0), grid.part(0, 1)), grid);
    if (const auto* concat = old.as<ir::Concat>()) {
      const bool splits_grid = concat->axis == old.rank() - 1 && grid.factors.size() > 1;
      Values parts;
      int64_t first = 0;
      for (const Value part : old.node->inputs) {
        const int64_t count = splits_grid ? part.dim(-1).upper() : 0;
        if (part.type().size() != 0)
          parts.push_back(of_operand(part, splits_grid ? grid.part(first, count) : grid));
        first += count;
      }
      return b.concat(parts, concat->axis);
    }
    const Bounded bounded = unbounded(model_, old);
    const std::optional<ir::Requantization> output = within(bounded, grid);
    Value bytes;
    if (const auto layer = layer_on_bytes(bounded.value); layer && output)
      bytes = requantized(b, *layer, grid, *output);
    if (adds_bytes(bounded.value) && grid.is_uniform() && output)
      bytes = added(b, bounded.value, grid, *output);
    return bytes ? bytes : quantized(b, floats_.at(old), grid);
  }

  // Without its factors. Absent unless the bounds are the same codes in all channels.
  std::optional<ir::Requantization> within(const Bounded& bounded, const Grid& grid) const {
    const auto lowest = static_cast<float>(min_value(dtype_));
    const int32_t zero = stored_zero(grid);
    const auto codes = [&](float bound) -> Eigen::ArrayXi {
      const Channels steps = (bound - grid.offsets) / (grid.step * grid.factors) + static_cast<float>(zero);
      return steps.max(lowest).min(lowest + 255).rint().cast<int>();
    };
    const Eigen::ArrayXi low = codes(bounded.low);
    const Eigen::ArrayXi high = codes(bounded.high);
    if ((low != low[0]).any() || (high != high[0]).any()) return std::nullopt;
    return ir::Requantization{
        {},      zero,   low[0],
        high[0], dtype_, model_.recipe.is_small ? ir::Rounding::TwoStep : ir::Rounding::NearestEven};
  }

  // With a bias that is `less` than the layer's. Absent if no kernel suits it.
  Value integer_layer(Builder& b, size_t index, const Channels& less,
                      std::optional<ir::Requantization> output) const {
    const Layer& layer = model_.layers[index];
    const Narrowed& narrowed = weights(index);
    const Grid& grid = grids_[layer.site.value()].value();
    const Channels bias =
        (narrowed.scales.col(0) == 0).select(0, (narrowed.bias - less) / narrowed.scales.col(0)).rint();
    if (!(bias.abs() < float{1 << 30}).all() || ((narrowed.scales.col(0) == 0) && (less != 0)).any())
      return {};
    const Eigen::ArrayXi steps = bias.cast<int>();
    ir::QuantizedFilter filter{.weights = narrowed.stored,
                               .bias = {steps.begin(), steps.end()},
                               .zero = stored_zero(grid),
                               .output = std::move(output)};
    b.set_origin(layer.node->origin);
    const auto [x, window] = input_of(b, layer, grid);
    Value result;
    if (const auto* conv = layer.node->as<ir::Conv>()) {
      filter.weights = filter.weights.reshaped(ir::to_extents(layer.node->inputs[1].shape()).value());
      filter.window = window;
      result = ops::quantized_conv(b, x, std::move(filter), conv->groups,
                                   ops::spatial_shape(layer.node->result()));
    } else {
      result = ops::quantized_dense(b, x, std::move(filter));
    }
    return result ? b.reshape(result, layer.end.shape()) : result;
  }

  Value as_floats(Builder& b, size_t index) const {
    const Layer& layer = model_.layers[index];
    const Narrowed& narrowed = weights(index);
    if (const Value sums = integer_layer(b, index, Channels::Zero(layer.filters), std::nullopt))
      return b.mul(b.cast(sums, DType::F32), along_channels(b, narrowed.scales.col(0)));
    const Grid& grid = grids_[layer.site.value()].value();
    const auto [bytes, window] = input_of(b, layer, grid);
    const Value x = b.dequantize(bytes, b.scalar(DType::F32, 1), b.scalar(dtype_, stored_zero(grid)));
    const ir::Op op = layer.node->is<ir::Conv>() ? ir::Conv{window, layer.groups} : layer.node->op;
    const Value sums = b.one(op, {x, weights_of(b, layer, narrowed)}, layer.node->types[0]);
    return b.reshape(b.add(sums, along_channels(b, narrowed.bias)), layer.end.shape());
  }

  Value requantized(Builder& b, size_t index, const Grid& own, ir::Requantization output) const {
    const Grid grid = own.widened(model_.layers[index].filters);
    const Channels ratios = weights(index).scales.col(0) / (grid.step * grid.factors);
    for (const float ratio : ratios) {
      if (output.rounding == ir::Rounding::TwoStep) output.multipliers.push_back(ops::to_multiplier(ratio));
      if (output.rounding == ir::Rounding::NearestEven) output.scales.push_back(std::max(ratio, FLT_MIN));
    }
    return integer_layer(b, index, grid.offsets, std::move(output));
  }

  // Both terms are brought to twice the larger of their steps, with bits to spare below that.
  Value added(Builder& b, Value sum, const Grid& grid, ir::Requantization output) const {
    constexpr int kHeadroom = 20;
    const double common = 2.0 * std::max(replaced_.at(sum.input(0))->step, replaced_.at(sum.input(1))->step);
    const auto addend = [&](Value term) {
      const Grid& own = *replaced_.at(term);
      return ops::Addend{{bytes_.at(term), stored_zero(own)}, ops::to_multiplier(own.step / common)};
    };
    output.multipliers = {ops::to_multiplier(common / std::ldexp(grid.step, kHeadroom))};
    b.set_origin(sum.node->origin);
    return ops::integer_add(b, addend(sum.input(0)), addend(sum.input(1)), kHeadroom, output);
  }

  const Model& model_;
  const Grids& grids_;
  const Choices& choices_;
  DType dtype_;
  std::set<const ir::Node*> folded_;  // a layer on bytes, up to its end

  // By old value.
  std::map<Value, Value> floats_;
  std::map<Value, Value> unrounded_;  // those of a site, before its bytes replace them
  std::map<Value, Value> bytes_;
  std::map<Value, const Grid*> replaced_;  // see replace()
};

}  // namespace

ir::Module narrowed_module(const Model& model, const Grids& grids, const Choices& choices) {
  Narrower narrower(model, grids, choices);
  return edited(model, {.node = std::bind_front(&Narrower::node, &narrower),
                        .value = std::bind_front(&Narrower::value, &narrower)});
}

}  // namespace mlpk::calibrate
