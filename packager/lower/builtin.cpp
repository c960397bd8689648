#include "packager/lower/builtin.h"

#include <algorithm>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::lower {
namespace {

// Gives the end of what is stored.
int64_t place_stored(const FunctionCode& part, int64_t end, int64_t alignment,
                     std::map<std::string, int64_t>& places) {
  const ir::Signature& signature = part.signature;
  for (const ir::State& state : signature.states) {
    const std::string& name = signature.inputs[state.input].name;
    const auto cache = std::ranges::find(part.caches, state.input, &plan::Cache::input);
    if (cache == part.caches.end())
      fail("the decoder does not only add to its input {}, so that is no cache", quote(name));
    places[name] = places[signature.outputs[state.output].name] = end;
    end = round_up(checked_add(end, cache->bytes), alignment);
  }
  for (const ir::Port& port : signature.outputs) {
    if (port.role != ir::Role::Stored) continue;
    places[port.name] = end;
    end = round_up(checked_add(end, port.type.most_bytes()), alignment);
  }
  return end;
}

}  // namespace

void lay_out_builtin(Function& builtin, const Program& program) {
  const ir::Function& source = *builtin.source;
  const int64_t alignment = std::max<int64_t>(program.target->alignment, sizeof(int64_t));
  const int64_t own = round_up(source.workspace_bytes, alignment);
  FunctionCode& summary = builtin.summary;
  summary.body = source.symbol;
  summary.arena_bytes = own;
  if (source.parts.empty()) summary.steps = {{{.kernel = source.symbol, .nodes = {source.name}}, own}};
  for (const ir::FunctionPtr& function : source.parts) {
    const size_t position = program.positions.at(function.get());
    const FunctionCode& part = program.functions[position].summary;
    const int64_t first = std::ssize(summary.steps);
    builtin.parts.push_back({position, summary.steps.size(), own});
    for (StepInfo step : part.steps) {
      if (!step.callee) step.callee = part.name;
      step.within = "loop";
      summary.steps.push_back(std::move(step));
    }
    for (const manifest::PlanBuffer& buffer : part.buffers)
      summary.buffers.push_back(
          {own + buffer.offset, buffer.bytes, first + buffer.first, first + buffer.last});
    summary.arena_bytes = std::max(summary.arena_bytes, round_up(own + part.arena_bytes, alignment));
    summary.scratch_bytes = std::max(summary.scratch_bytes, part.scratch_bytes);
  }

  const int64_t start = source.kept_bytes > 0 ? round_up(source.kept_bytes, alignment) : summary.arena_bytes;
  int64_t end = start;
  for (const PartCall& call : builtin.parts)
    end = place_stored(program.functions[call.function].summary, end, alignment, builtin.stored);

  const int64_t last = std::ssize(summary.steps) - 1;
  if (own > 0) summary.buffers.push_back({0, own, 0, last});
  int64_t kept_before = 0;
  for (const Function& other : program.functions) {
    if (&other == &builtin) continue;
    builtin.first_part += static_cast<int>(other.parts.size());
    for (const auto& [offset, bytes] : other.summary.kept)
      kept_before = std::max(kept_before, offset + bytes);
  }
  if (source.kept_bytes > 0) {
    summary.kept[kept_before] = end;
  } else if (end > start) {
    summary.buffers.push_back({start, end - start, 0, last});
    summary.arena_bytes = end;
  }
}

}  // namespace mlpk::lower
