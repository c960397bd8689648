// The pairs of --state: patterns for them, those that a model suggests, and applying them to a graph.
#pragma once

#include <string>
#include <vector>

#include "packager/ir/builder.h"

namespace mlpk::import {

using StatePair = std::pair<std::string, std::string>;  // (output, input)

// Replaces each pair that has a * on both sides with one for each output that it matches. The * stands for
// the same text in both names. A pair that names an output as it stands, or that matches none, is left as it
// is.
std::vector<StatePair> expand_states(const std::vector<StatePair>& pairs,
                                     const std::vector<std::string>& outputs);

// Pairs that look like state: by their names, and in a graph by what it does with them.
std::vector<StatePair> likely_states(const std::vector<std::string>& outputs,
                                     const std::vector<std::string>& inputs);
std::vector<StatePair> likely_states(const ir::Graph& graph);

// The note that suggests them.
std::string suggest_states(const std::vector<StatePair>& pairs, const std::vector<std::string>& outputs);

// Applies each pair that names an output and an input of the finished graph.
void connect_states(ir::Builder& b, const std::vector<StatePair>& pairs);

}  // namespace mlpk::import
