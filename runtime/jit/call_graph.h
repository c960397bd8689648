// The functions that a look-up reaches through imports. It grows as their packages arrive, from manifests
// alone, so that whatever does not fit is refused before any code is linked.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/jit/catalogue.h"
#include "runtime/loader/wiring.h"

namespace mlpk::jit {

// Each callee has an instance of its own, so these bound a runner's memory and a call's stack.
constexpr size_t kMaxImportDepth = 64;
constexpr size_t kMaxInstances = 4096;

class CallGraph {
 public:
  // From some functions of one package, by position. They share an instance.
  CallGraph(const std::shared_ptr<Definition>& root, const std::vector<size_t>& functions);

  // One for each package that an import is still open for. Empty once the graph is complete.
  std::vector<Need> needs() const;

  // Closes the imports from `package`. Fails if it lacks a function or has another signature, or on
  // recursion.
  void supply(const std::string& package, const std::shared_ptr<Definition>& definition);

  // Every package in the graph so far, the root first.
  const Definitions& definitions() const { return definitions_; }

  // For a complete graph. Fails beyond the limits above.
  void check_size() const;

  // For a complete graph. `link` gives a package's code, and is told who needs it.
  using Link =
      std::function<std::shared_ptr<const loader::Code>(const std::shared_ptr<Definition>&, const Need&)>;
  std::shared_ptr<const loader::Wiring> wire(const Link& link) const;

 private:
  struct Edge {
    size_t import = 0;  // among its package's
    Need need;
    std::optional<size_t> callee;  // among the nodes
  };
  struct Node {
    std::shared_ptr<Definition> definition;
    std::vector<size_t> functions;  // several only at the root
    Need need;                      // the first that led here
    std::vector<Edge> edges;
  };

  size_t add_node(const std::shared_ptr<Definition>& definition, const std::vector<size_t>& functions,
                  Need need);
  size_t callee_node(const Node& caller, const Edge& edge, const std::shared_ptr<Definition>& definition);
  void check_recursion() const;

  std::deque<Node> nodes_;
  std::map<const manifest::Function*, size_t> node_of_;
  Definitions definitions_;
};

}  // namespace mlpk::jit
