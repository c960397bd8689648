#include "packager/check/check.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "formats/base/suggest.h"
#include "mlpk/registry.h"
#include "packager/check/host_code.h"
#include "packager/check/reference.h"
#include "packager/eval/interpreter.h"

namespace mlpk::check {
namespace {

using Cause = Departure::Cause;

// Of an output's elements, at most one in this many may be off because of ties.
constexpr size_t kRareTies = 1000;

ir::Values values_of(const std::vector<Probe>& probes) { return mapped<ir::Value>(probes, &Probe::value); }

std::string failure_text(const Outcome& outcome) {
  return fmt::format("the call fails: {}", mlpk_status_text(outcome.status));
}

// A departure is best told of in the variant that this machine would use.
std::vector<size_t> native_first(const target::Target& target) {
  std::vector<size_t> order(target.variants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::pair(!runs_natively(target, target.variants[i]), i); });
  return order;
}

// One variant of one target, on one call.
class Examination {
 public:
  Examination(const Reference& reference, const Settings& settings, const target::Target& target,
              size_t variant)
      : reference_(reference), settings_(settings), variant_(variant), alone_(target) {
    alone_.variants = {target.variants[variant]};
  }

  // `probed` is null if there are no probes. A departure with is_tie() is none.
  std::optional<Departure> examine(const HostCode& built, const HostCode* probed) {
    const Outcome outcome = built.run(variant_, reference_.inputs());
    const Outcome inner = probed != nullptr ? probed->run(variant_, reference_.inputs()) : Outcome{};
    const bool has_probes = inner.status == MLPK_OK;
    std::optional<Departure> found =
        has_probes ? std::nullopt : std::optional(shortest_cut(failure_text(inner)));
    if (has_probes) {
      if (const auto wrong = reference_.first_wrong(inner.outputs)) found = blame(Cause::Wrong, *wrong);
    }
    if (!found && outcome.status != MLPK_OK) found = shortest_cut(failure_text(outcome));

    for (size_t i = 0; i < outcome.outputs.size(); ++i) {
      const auto difference = find_difference(outcome.outputs[i], reference_.outputs()[i], settings_.outputs);
      if (!difference) continue;
      if (!found || is_tie_) found = trace(i, *difference, inner.outputs);
      found->output =
          fmt::format("{}: {}", quote(built.function().signature.outputs[i].name), to_string(*difference));
      if (!is_tie_) break;
    }
    if (!found) return found;
    found->target = alone_.name;
    found->variant = alone_.variants[0].name;
    for (const lower::StepInfo& step : built.function().steps) {
      if (contains(step.nodes, found->node) && !contains(found->kernels, step.kernel))
        found->kernels.push_back(step.kernel);
    }
    return found;
  }

  bool is_tie() const { return is_tie_; }

 private:
  Outcome run(emit::TargetCode code) const {
    return HostCode(std::move(code), alone_, settings_.jobs).run(0, reference_.inputs());
  }
  Outcome run(const ir::Graph& graph) const {
    return run(settings_.generator(graph, alone_, settings_.compile));
  }

  Departure trace(size_t output, const Comparison& difference, const Tensors& probes) {
    const ir::Values& results = reference_.graph().body.results;
    ir::Values causes(results.begin() + std::ssize(reference_.outputs()),
                      results.end());  // the branches' conditions
    causes.push_back(results[output]);
    const std::vector<Finding> origins = reference_.origins_of_drift(causes, probes);
    is_tie_ = false;
    if (origins.empty()) return shortest_cut("");
    const auto smooth =
        std::ranges::find_if(origins, [](const Finding& one) { return !one.probe->has_step; });
    if (smooth != origins.end()) return blame(Cause::Rounding, *smooth);
    is_tie_ = !difference.elements.empty() &&
              difference.elements.size() * kRareTies <= static_cast<size_t>(difference.expected.size());
    return blame(Cause::Boundary, origins[0]);
  }

  Departure blame(Cause cause, const Finding& finding) {
    const ir::Node& node = *finding.probe->value.node;
    Departure departure{.cause = cause, .node = node.origin, .detail = to_string(finding.difference)};
    if (node.is<ir::Call>()) {
      if (const std::optional<Departure> inner = within_call(node)) return *inner;
    }
    if (node.is<ir::Loop>()) look_into_loop(node, departure);
    if (!is_tie_) departure.cure = cure_for(finding.probe->value);
    return departure;
  }

  std::optional<Departure> within_call(const ir::Node& call) {
    const ir::Function& callee = *call.as<ir::Call>()->callee;
    const auto arguments = mapped<Tensor>(call.inputs, [&](ir::Value input) { return reference_.at(input); });
    Settings settings = settings_;
    settings.targets = {alone_};
    const Verdict verdict = check_graph(*callee.graph, {arguments}, settings);
    if (!verdict.departure && verdict.ties.empty()) return std::nullopt;
    is_tie_ = !verdict.departure;
    Departure departure = verdict.departure ? *verdict.departure : verdict.ties[0];
    departure.place += fmt::format("{}in {}", departure.place.empty() ? "" : ", ", quote(callee.name));
    departure.output.clear();
    departure.kernels.clear();
    return departure;
  }

  // Names the first node of the earliest trip that drifts, unless the loop is all one node's.
  void look_into_loop(const ir::Node& loop, Departure& departure) const {
    const ir::Graph& graph = reference_.graph();
    const ir::Region& body = loop.regions[0];
    const auto binds = [](const ir::Node* node) {
      return node->as<ir::Bind>() != nullptr || (node->as<ir::Call>() != nullptr && has_effect(*node));
    };
    const ir::Values values = values_of(probes_of(graph, body));
    const auto is_other = [&](ir::Value value) { return value.node->origin != loop.origin; };
    if (std::ranges::none_of(values, is_other) || std::ranges::any_of(body.nodes, binds)) return;

    const int64_t trips = eval::run(with_outputs(graph, {loop.result()}), reference_.inputs())[0].as_int(0);
    const ir::Graph stacked = with_trips(graph, loop, values, trips);
    const Tensors expected = eval::run(stacked, reference_.inputs());
    const Outcome outcome = run(stacked);
    for (int64_t trip = 0; trip < trips; ++trip) {
      const auto row = [&](const Tensor& all) {
        return Tensor::from_bytes(all.dtype(), {all.shape().begin() + 1, all.shape().end()},
                                  all.data<std::byte>() + trip * (all.byte_count() / trips));
      };
      for (size_t i = 0; i < outcome.outputs.size(); ++i) {
        const auto difference =
            find_difference(row(outcome.outputs[i]), row(expected[i]), reference_.tolerance_of(values[i]));
        if (!difference) continue;
        departure.place = fmt::format("in trip {} of {}", trip + 1, quote(loop.origin));
        departure.node = values[i].node->origin;
        departure.detail = to_string(*difference);
        return;
      }
    }
  }

  // How the graph up to a probe is off, in that probe or in an earlier one that is still needed.
  std::optional<std::string> fault_up_to(size_t last) const {
    const std::vector<Probe>& probes = reference_.probes();
    std::set<ir::Value> needed = {probes[last].value};
    for (const ir::Value result : reference_.graph().body.results) needed.insert(source_of(result));
    for (size_t i = last + 1; i < probes.size(); ++i)
      needed.insert(probes[i].operands.begin(), probes[i].operands.end());
    ir::Values values;
    for (size_t i = last + 1; i-- > 0;) {
      if (needed.contains(probes[i].value)) values.push_back(probes[i].value);
    }
    const Outcome outcome = run(with_outputs(reference_.graph(), values));
    if (outcome.status != MLPK_OK) return failure_text(outcome);
    for (size_t i = 0; i < values.size(); ++i) {
      if (const auto difference = reference_.drift(values[i], outcome.outputs[i]))
        return to_string(*difference);
    }
    return std::nullopt;
  }

  Departure shortest_cut(const std::string& detail) const {
    Departure departure{.cause = Cause::Fusion, .detail = detail};
    const std::vector<Probe>& probes = reference_.probes();
    const auto first = std::ranges::partition_point(probes, [&](const Probe& probe) {
      const std::optional<std::string> fault = fault_up_to(&probe - probes.data());
      if (fault) departure.detail = *fault;
      return !fault;
    });
    if (first == probes.end()) return departure;
    departure.node = first->value.node->origin;
    departure.cure = cure_for(first->value);
    return departure;
  }

  // The later passes change less, so they are tried first.
  std::string cure_for(ir::Value probe) const {
    const ir::Graph cut = with_outputs(reference_.graph(), {probe});
    const auto agrees = [&](const emit::TargetCode& code) {
      const Outcome outcome = run(code);
      return outcome.status == MLPK_OK && !reference_.drift(probe, outcome.outputs[0]);
    };
    const emit::TargetCode usual = settings_.generator(cut, alone_, settings_.compile);
    if (agrees(usual)) return {};
    std::vector<std::string> passes = pass_names();
    std::ranges::reverse(passes);
    for (const std::string& pass : passes) {
      CompileOptions options = settings_.compile;
      options.disabled_passes.push_back(pass);
      const emit::TargetCode code = settings_.generator(cut, alone_, options);
      const bool is_same =
          std::ranges::equal(code.sources, usual.sources, {}, &SourceFile::text, &SourceFile::text);
      if (!is_same && agrees(code)) return pass;
    }
    return {};
  }

  const Reference& reference_;
  const Settings& settings_;
  size_t variant_;
  target::Target alone_;  // with only that variant
  bool is_tie_ = false;
};

}  // namespace

emit::TargetCode generate(const ir::Graph& graph, const target::Target& target,
                          const CompileOptions& options) {
  const std::shared_ptr<const ir::Graph> borrowed(std::shared_ptr<void>(), &graph);
  return compile(ir::module_of({ir::define_function("checked", ir::Convention::Typed, borrowed)}), target,
                 options);
}

Verdict check_graph(const ir::Graph& graph, const std::vector<Tensors>& calls, const Settings& settings) {
  Verdict verdict;
  std::set<std::string> nodes;
  std::map<size_t, HostCode> built;                                 // by target
  std::map<std::pair<size_t, std::vector<bool>>, HostCode> probed;  // and by path
  for (size_t call = 0; call < calls.size(); ++call) {
    const Reference reference(graph, calls[call], settings.nodes, settings.outputs);
    for (const Probe& probe : reference.probes()) nodes.insert(probe.value.node->origin);
    verdict.nodes = nodes.size();
    for (size_t t = 0; t < settings.targets.size(); ++t) {
      const target::Target& target = settings.targets[t];
      const auto load = [&](const ir::Graph& source) {
        return HostCode(settings.generator(source, target, settings.compile), target, settings.jobs);
      };
      const std::pair key(t, reference.path());
      if (!built.contains(t)) built.emplace(t, load(graph));
      if (!probed.contains(key) && !reference.probes().empty())
        probed.emplace(key, load(with_outputs(reference.graph(), values_of(reference.probes()))));

      for (const size_t variant : native_first(target)) {
        Examination examination(reference, settings, target, variant);
        std::optional<Departure> found =
            examination.examine(built.at(t), probed.contains(key) ? &probed.at(key) : nullptr);
        if (!found) continue;
        found->call = call;
        if (!examination.is_tie()) {
          verdict.departure = std::move(found);
          return verdict;
        }
        if (!contains(verdict.ties, target.name, &Departure::target)) verdict.ties.push_back(*found);
      }
    }
  }
  return verdict;
}

}  // namespace mlpk::check
