#include "packager/plan/cache.h"

#include <algorithm>
#include <set>

#include "formats/base/checked.h"

namespace mlpk::plan {
namespace {

// prelude/mlpk_journal.h has the format.
constexpr int64_t kJournalWord = 8;

int64_t journal_bytes(const ir::Node& scatter) {
  const ir::Value updates = scatter.inputs[1];
  const int64_t row = scatters_rows(scatter) ? std::max<int64_t>(updates.dim(-1).upper(), 1) : 1;
  const int64_t entry = round_up(row * byte_size(updates.dtype()), kJournalWord) + 2 * kJournalWord;
  return kJournalWord + checked_mul(ceil_div(updates.type().size().upper(), row), entry);
}

}  // namespace

std::vector<Cache> find_caches(const ir::Graph& graph) {
  if (graph.signature.states.empty()) return {};
  const ir::Users users(graph);
  std::set<ir::Value> unsuited;  // some reader takes only dense memory, or it is a cache already
  walk(graph.body, [&](const ir::Node& node) {
    if (node.is<ir::Call, ir::QuantizedConv, ir::QuantizedAdd, ir::Fourier>())
      unsuited.insert(node.inputs.begin(), node.inputs.end());
  });

  std::vector<Cache> caches;
  for (const ir::Append& append : find_appends(graph)) {
    const ir::Value before = graph.body.parameters[append.input];
    const ir::Value after = graph.body.results[append.output];
    const auto state = std::ranges::find(graph.signature.states, append.input, &ir::State::input);
    const bool overwrites = after.is<ir::Scatter>();
    if (state == graph.signature.states.end() || state->output != append.output ||
        unsuited.contains(before) || after.type().size().upper() <= 0 ||
        (overwrites && (users.of(before).size() > 1 || users.of(after.input(0)).size() > 1)) ||
        !unsuited.insert(after).second)
      continue;
    Cache& cache =
        caches.emplace_back(Cache{.input = append.input, .output = append.output, .kept = append.kept});
    for (int axis = 0; axis < after.rank(); ++axis)
      cache.capacity.push_back(std::max(before.dim(axis).upper(), after.dim(axis).upper()));
    cache.bytes = checked_mul(element_count(cache.capacity), byte_size(after.dtype()));
    if (!overwrites) continue;
    cache.journal = round_up(cache.bytes, kJournalWord);
    cache.bytes = checked_add(cache.journal, journal_bytes(*after.node));
  }
  return caches;
}

bool scatters_rows(const ir::Node& scatter) {
  const ir::Axes& follows = scatter.as<ir::Scatter>()->follows;
  const int last = scatter.inputs[1].rank() - 1;
  return last >= 0 && !follows.empty() && follows.back() == last && std::ranges::count(follows, last) == 1 &&
         std::ranges::all_of(std::span(scatter.inputs).subspan(2),
                             [](ir::Value index) { return index.dim(-1) == 1; });
}

}  // namespace mlpk::plan
