// How anchors read their operands, and what else the fusion needs to know of single nodes.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "packager/plan/view.h"

namespace mlpk::plan {

enum class Reading : uint8_t {
  Once,          // element by element, so it can be computed as it is read
  Repeatedly,    // likewise, but each element more than once
  Strided,       // from memory
  ChannelsLast,  // from memory, where its last axis is contiguous or very short
  Dense,
};

struct Operand {
  Reading reading = Reading::Repeatedly;
  // The kernel reads what is behind the operand's widening, and behind a transposition of weights. `reading`
  // is then of that.
  bool is_narrow = false;
};

Operand operand_of(const ir::Node& anchor, size_t position, bool small_processor);

// Whether it can be computed element by element within any kernel.
bool is_expression(const ir::Node& node);
// Whether an anchor hands its results to an expression. If not, it writes them itself.
bool takes_epilogue(const ir::Node& anchor, bool small_processor);
bool writes_dense(const ir::Node& anchor, bool small_processor);

// Splitting axes suits any strides. Merging them does not.
bool merges_axes(const ir::Node& node, bool only_innermost);
bool moves_innermost(const ir::Node& node);

// Each view's strides if what it views is dense, or nothing where strides cannot express it. `known` has
// those of the values that are not dense.
std::map<ir::Value, std::optional<View>> strides_of_views(const ir::Graph& graph,
                                                          std::map<ir::Value, std::optional<View>> known);

// The tables of Call::tables: those that a product shares, and those of under 8 bits.
std::set<ir::Value> find_tables(const ir::Graph& graph);

}  // namespace mlpk::plan
