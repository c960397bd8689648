// The functions of a package, and how each is called.
//
//   Typed     Public. Only its entry points call it, and they check what they are given.
//   Packed    An import: another package's function, reached through a slot of the instance.
//   Internal  Called directly, with no checks, by this package alone. Passes may change its signature,
//             together with all its callers.
//   Extern    The user's C, with the C signature that follows from its ports.
//   Builtin   C of the prelude, for what a graph cannot say. It is called as an Internal function is, and may
//             drive parts.
//   Part      Only a Builtin function calls it, and gives it its first input and output unless those are
//             Stored. Its state must be caches, which are stored for it.
//
// Functions never change, and a call holds its callee. So there is no recursion.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "packager/ir/graph.h"

namespace mlpk::ir {

enum class Convention : uint8_t { Typed, Packed, Internal, Extern, Builtin, Part };

std::string_view name(Convention convention);

// In an Extern function, a first axis of this name takes any number of a caller's leading axes as one.
inline constexpr std::string_view kLeadingAxes = "...";

struct Function {
  std::string name;  // "backbone"; for an import, its name in its own package
  Convention convention = Convention::Internal;
  std::shared_ptr<const Graph> graph;  // without a body, only its signature is set

  std::string package;          // of an import
  std::string symbol;           // of an Extern function, after the package's prefix; or of a Builtin one
  int64_t workspace_bytes = 0;  // that either is given

  // Of a Builtin function. With any kept bytes, those and what its parts store last from call to call, and
  // all its callers share them.
  std::vector<FunctionPtr> parts;
  int64_t kept_bytes = 0;

  bool may_narrow = true;  // under --weights and --precision

  // Whether it may run code that the compiler cannot see. Such a call is never dropped or merged.
  bool is_opaque = true;

  const Signature& signature() const { return graph->signature; }
  bool has_body() const {
    return convention == Convention::Typed || convention == Convention::Internal ||
           convention == Convention::Part;
  }
};

// Callees come before their callers, and the public functions are in the order in which they are listed.
struct Module {
  std::vector<FunctionPtr> functions;
};

FunctionPtr define_function(std::string name, Convention convention, std::shared_ptr<const Graph> graph);
FunctionPtr define_function(std::string name, Convention convention, Graph graph);

// The module of these functions and of all that they call.
Module module_of(const std::vector<FunctionPtr>& roots);

// The nodes of a function that are calls, in order.
std::vector<const Node*> calls_in(const Function& function);

// "backbone", or "other.predict" for an import.
std::string full_name(const Function& function);

// "scale(raw: u8[n,64]) -> (image: f32[n,64])"
std::string signature_text(const Function& function);

// One of the callee's types, in the caller's symbols.
Type type_at_call(const Call& call, const Type& type);

}  // namespace mlpk::ir
