#include "runtime/jit/session.h"

#include "runtime/jit/call_graph.h"

namespace mlpk::jit {
namespace {

// `name` is the package's own, or that of a member that was linked into it.
std::vector<size_t> functions_of(const loader::OpenPackage& package, const std::string& name,
                                 const char* function) {
  const std::string prefix = name == package.name() ? "" : name + ".";
  if (function != nullptr) return {package.listing().find((prefix + function).c_str())};
  std::vector<size_t> all;
  for (size_t i = 0; i < package.listing().size(); ++i) {
    if (package.listing().details(i).name.starts_with(prefix)) all.push_back(i);
  }
  return all;
}

// A misfit may be the fault of any package so far, so the catalogue forgets them all.
void complete(CallGraph& graph, Catalogue& catalogue, Waiter& waiter) {
  for (std::vector<Need> needs = graph.needs(); !needs.empty(); needs = graph.needs()) {
    const auto [index, definition] = catalogue.await(needs, waiter);
    try {
      graph.supply(needs[index].package, definition);
    } catch (const Error&) {
      catalogue.forget(graph.definitions());
      throw;
    }
  }
  graph.check_size();
}

}  // namespace

std::shared_ptr<const loader::Wiring> Session::look_up(const std::string& package, const char* function,
                                                       double wait_seconds) {
  Waiter waiter(wait_seconds);
  while (true) {
    const std::shared_ptr<Definition> root = catalogue_->await({Need{package}}, waiter).second;
    CallGraph graph(root, functions_of(*root->package, package, function));
    complete(graph, *catalogue_, waiter);
    if (catalogue_->settle(graph.definitions())) return graph.wire(std::bind_front(&Session::link, this));
  }
}

std::shared_ptr<const loader::Code> Session::link(const std::shared_ptr<Definition>& definition,
                                                  const Need& need) {
  const std::scoped_lock lock(definition->linking);
  if (definition->code) return definition->code;
  try {
    definition->code = linker_(*definition->package);
  } catch (const Error&) {
    catalogue_->forget_unlinkable(definition);
    throw needed_by(need, loader::current_failure());
  }
  ++linked_;
  return definition->code;
}

mlpk_session_counts Session::counts() const {
  mlpk_session_counts counts = catalogue_->counts();
  counts.linked = linked_;
  return counts;
}

}  // namespace mlpk::jit
