// The rules for imports between packages, as far as manifests tell. `mlpack link` and lazy linking both
// follow them, so that packages mean the same whichever joins them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/package/manifest.h"

namespace mlpk::manifest {

// What a package offers and needs, as views of a Manifest, a Descriptor or a MemberPackage.
struct Linkage {
  std::string_view name;
  std::span<const Function> functions;
  std::span<const Import> imports;
};

template <class Package>
Linkage linkage_of(const Package& package) {
  return {package.name, package.functions, package.imports};
}

// "backbone.features"
std::string qualified_name(const Import& import);

// The function that an import names, whatever its signature, or null if this package does not have it. A
// linked package answers to its own name and to those of its members.
const Function* find_callee(const Linkage& package, const Import& import);

// How `found` fails to serve a caller that expects `expected`, as one line. Empty if it serves: the ports
// have the same names, order, dtypes and shapes, and where both state it the same quantisation. Dimensions
// may be named differently, and those that the caller sets may have a wider range in `found`.
std::string signature_difference(const Function& expected, const Function& found);

// Fails, with both signatures and the way out, if there is such a difference. `importer` and `provider` name
// the two packages in the message.
void check_signature(const Import& import, const Function& callee, std::string_view importer,
                     std::string_view provider);

// Functions that call one another in a cycle through imports, with the first one again at the end:
// {"a.f", "b.g", "a.f"}. Empty if there is none. Imports that none of the packages has lead nowhere.
std::vector<std::string> find_recursion(std::span<const Linkage> packages);

// The same among the functions that `start`, a function of the first package, calls directly or not.
std::vector<std::string> find_recursion(std::span<const Linkage> packages, const Function& start);

// Fails, naming the cycle, unless it is empty.
void refuse_recursion(std::span<const std::string> cycle);

}  // namespace mlpk::manifest
