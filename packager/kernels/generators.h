// The generators: one for each algorithm. Each gives its cost for a call, offers a schedule, and writes the
// kernel that a schedule describes.
#pragma once

#include <optional>
#include <span>

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// An estimate of the time, as a multiple of what the call's usual algorithm takes. None if the algorithm
// cannot compute the call. Where algorithms pack weights differently, it must not depend on the variant.
using Cost = std::optional<double>;

// For algorithms between which a rule of thumb decides.
inline Cost cost_by_rule(bool is_preferred) { return is_preferred ? 1 : 2; }

struct Generator {
  std::string_view algorithm;
  std::string_view family;  // the first word of its kernels' names
  Cost (*cost)(Kernel&);
  void (*write)(Kernel&);                // as Kernel::schedule() says
  Schedule (*offer)(Kernel&) = nullptr;  // null if there is nothing to choose
  bool takes_tile = false;               // whether the offer follows Settings::tile
};

// Of equal costs, the first wins.
std::span<const Generator> generators();

// The rows of that table.
extern const Generator kMap, kAttention, kDot, kMatVec, kMatMul, kBlockMatMul, kDepthwise, kPool, kWinograd2,
    kWinograd4, kWinogradLine, kConvLines, kConvPixels, kQuantizedConv, kQuantizedDepthwise;
void quantized_add(Kernel& kernel);
void reduce(Kernel& kernel);
void softmax(Kernel& kernel);
void normalize(Kernel& kernel);
void fourier(Kernel& kernel);
void arg_reduce(Kernel& kernel);
void scan(Kernel& kernel);
void scatter(Kernel& kernel);
void compact(Kernel& kernel);
void sort(Kernel& kernel);
void suppress(Kernel& kernel);
void tree_ensemble(Kernel& kernel);

// The cost of the only algorithm for an operation.
template <class Op>
Cost only_for(Kernel& kernel) {
  return kernel.anchor_as<Op>() != nullptr ? Cost(1) : std::nullopt;
}

}  // namespace mlpk::kernels
