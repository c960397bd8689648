#include "packager/import/onnx/unknown.h"

#include <algorithm>

#include "formats/base/suggest.h"

namespace mlpk::import {
namespace {

// What looking at one value counts as. Each node that is refused looks at all that it depends on.
constexpr size_t kVisitBytes = 256;

struct Causes {
  std::set<size_t> inputs;
  std::map<int, std::string> symbols;  // names, by id
  bool loop = false;
  bool is_measured = false;  // from data that the model works on, which nobody would want to bind

  void add(const ir::Dim& size) {
    for (const ir::Symbol& symbol : size.symbols()) symbols[symbol.id] = symbol.name;
  }
};

Causes find_causes(Translation& translation, ir::Value value) {
  const ir::Values& parameters = translation.builder.graph().body.parameters;
  Causes causes;
  std::set<ir::Value> seen;
  ir::Values pending = {value};
  while (!pending.empty()) {
    const ir::Value next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    translation.budget.spend_on_bytes(kVisitBytes);
    if (next.is<ir::Parameter>()) {
      const auto input = std::ranges::find(parameters, next);
      if (input == parameters.end()) {
        causes.loop = true;
      } else {
        causes.inputs.insert(input - parameters.begin());
      }
      continue;
    }
    if (const auto sizes = translation.known.sizes(next)) {
      for (const ir::Dim& size : *sizes) causes.add(size);
      continue;
    }
    if (!translation.known.is_constant(next) &&
        (next.is<ir::Reduce, ir::Scan, ir::MatMul, ir::Conv>() || !eval::is_small(next.type())))
      causes.is_measured = true;
    if (next.is<ir::Iota, ir::Broadcast>()) causes.add(next.type().size());
    for (const ir::Value input : dependencies(*next.node)) pending.push_back(input);
  }
  return causes;
}

std::string explain(Translation& translation, const Causes& causes) {
  const ir::Signature& signature = translation.builder.graph().signature;
  std::string text;
  for (const size_t input : causes.inputs) {
    const std::string& name = signature.inputs[input].name;
    text += fmt::format("\n  it depends on the input {}; bind that with --const {}=FILE", quote(name),
                        printable(name));
  }
  for (const auto& [id, name] : causes.symbols) {
    if (id < signature.free_symbols) {
      text += fmt::format("\n  it depends on the free dimension {}; give that one size with {}", quote(name),
                          translation.symbol_flags.at(name));
    } else {
      text += fmt::format("\n  it depends on {}, a size that is known only at the call", quote(name));
    }
  }
  if (text.empty() && !causes.loop && translation.known.met_limit())
    text += "\n  computing it would pass the limits on folding (docs/limits.md)";
  if (causes.loop) text += "\n  it changes from one trip of a loop to the next";
  return text;
}

}  // namespace

std::string ways_to_bound(Translation& translation, ir::Value value, const std::string& name) {
  const Causes causes = find_causes(translation, value);
  if (causes.inputs.empty() && !causes.loop) return explain(translation, causes);
  return (causes.is_measured ? "" : explain(translation, causes)) + DataSizes::ask_for_bound(name);
}

std::string ways_to_know(Translation& translation, ir::Value value) {
  return explain(translation, find_causes(translation, value));
}

std::string ways_to_know(Translation& translation, const ir::Dim& size) {
  Causes causes;
  causes.add(size);
  return explain(translation, causes);
}

}  // namespace mlpk::import
