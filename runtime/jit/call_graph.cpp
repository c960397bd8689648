#include "runtime/jit/call_graph.h"

#include <algorithm>
#include <set>

#include "formats/base/suggest.h"
#include "formats/package/imports.h"

namespace mlpk::jit {
namespace {

using loader::refuse;

// Why a package does not have what is imported: the loader knows of internal functions and near names.
[[noreturn]] void refuse_missing(const loader::OpenPackage& package, const manifest::Import& import) {
  const std::string name =
      package.name() == import.package ? import.function.name : manifest::qualified_name(import);
  package.listing().find(name.c_str());
  fail("{} has no function {}", package.origin(), quote(manifest::qualified_name(import)));
}

}  // namespace

CallGraph::CallGraph(const std::shared_ptr<Definition>& root, const std::vector<size_t>& functions)
    : definitions_{root} {
  add_node(root, functions, {});
}

size_t CallGraph::add_node(const std::shared_ptr<Definition>& definition,
                           const std::vector<size_t>& functions, Need need) {
  Node& node = nodes_.emplace_back(Node{definition, functions, std::move(need)});
  const manifest::Linkage package = definition->package->linkage();
  std::set<int64_t> seen;
  for (const size_t function : functions) {
    const std::string importer = fmt::format("{}.{}", package.name, package.functions[function].name);
    for (const int64_t position : package.functions[function].imports) {
      if (!seen.insert(position).second) continue;
      const manifest::Import& import = package.imports[position];
      node.edges.push_back({static_cast<size_t>(position), {import.package, importer, import.function.name}});
    }
  }
  return nodes_.size() - 1;
}

std::vector<Need> CallGraph::needs() const {
  std::vector<Need> needs;
  std::set<std::string_view> seen;
  for (const Node& node : nodes_) {
    for (const Edge& edge : node.edges) {
      if (!edge.callee && seen.insert(edge.need.package).second) needs.push_back(edge.need);
    }
  }
  return needs;
}

size_t CallGraph::callee_node(const Node& caller, const Edge& edge,
                              const std::shared_ptr<Definition>& definition) {
  const loader::OpenPackage& importer = *caller.definition->package;
  const loader::OpenPackage& package = *definition->package;
  const manifest::Import& import = importer.linkage().imports[edge.import];
  const manifest::Function* callee = manifest::find_callee(package.linkage(), import);
  try {
    if (callee == nullptr) refuse_missing(package, import);
    manifest::check_signature(import, *callee, importer.origin(), package.origin());
  } catch (const Error& error) {
    throw needed_by(edge.need, {MLPK_ERROR_IMPORT, error.what()});
  }
  if (const auto known = node_of_.find(callee); known != node_of_.end()) return known->second;
  const size_t function = callee - package.linkage().functions.data();
  return node_of_[callee] = add_node(definition, {function}, edge.need);
}

void CallGraph::supply(const std::string& package, const std::shared_ptr<Definition>& definition) {
  if (std::ranges::count(definitions_, definition) == 0) definitions_.push_back(definition);
  // The deque grows meanwhile, and keeps its elements where they are.
  for (size_t i = 0; i < nodes_.size(); ++i) {
    for (Edge& edge : nodes_[i].edges) {
      if (!edge.callee && edge.need.package == package)
        edge.callee = callee_node(nodes_[i], edge, definition);
    }
  }
  check_recursion();
}

void CallGraph::check_recursion() const {
  std::vector<manifest::Linkage> packages;
  for (const auto& definition : definitions_) packages.push_back(definition->package->linkage());
  try {
    for (const size_t function : nodes_[0].functions)
      manifest::refuse_recursion(manifest::find_recursion(packages, packages[0].functions[function]));
  } catch (const Error& error) {
    throw loader::Failure(MLPK_ERROR_IMPORT, error.what());
  }
}

// Visits the tree that a runner would build, which the limits keep short.
void CallGraph::check_size() const {
  const std::string& origin = definitions_[0]->package->origin();
  size_t instances = 0;
  const std::function<void(const Node&, size_t)> visit = [&](const Node& node, size_t depth) {
    if (depth > kMaxImportDepth) {
      refuse(MLPK_ERROR_IMPORT, "the imports of {} lead through more than {} calls in a row, as far as {}",
             origin, kMaxImportDepth, printable(node.need.importer));
    }
    if (++instances > kMaxInstances) {
      refuse(MLPK_ERROR_IMPORT,
             "the imports of {} need more than {} instances\n  each path of calls to a function has its own",
             origin, kMaxInstances);
    }
    for (const Edge& edge : node.edges) visit(nodes_[edge.callee.value()], depth + 1);
  };
  visit(nodes_[0], 0);
}

std::shared_ptr<const loader::Wiring> CallGraph::wire(const Link& link) const {
  std::vector<std::shared_ptr<loader::Wiring>> wirings;
  for (const Node& node : nodes_) {
    wirings.push_back(std::make_shared<loader::Wiring>(
        loader::Wiring{node.definition->package, link(node.definition, node.need)}));
  }
  for (size_t i = 0; i < nodes_.size(); ++i) {
    for (const Edge& edge : nodes_[i].edges) {
      const size_t callee = edge.callee.value();
      wirings[i]->slots.push_back({edge.import, nodes_[callee].functions[0], wirings[callee]});
    }
  }
  return wirings[0];
}

}  // namespace mlpk::jit
