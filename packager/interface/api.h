// What the header, the entry points and the metadata module have to agree on, worked out once for a target:
// the C names, which dimensions are parameters, and where things lie in the workspace.
//
// The workspace holds the state of all functions and then, for whichever function is running, its arena and
// each thread's scratch. A function's state is there twice: a call reads one copy and writes the other, and
// only a call that succeeds makes them change places. Its caches (plan/cache.h) follow, once.
#pragma once

#include <string>
#include <vector>

#include "packager/emit/code.h"
#include "packager/target/target.h"

namespace mlpk::interface {

struct DimensionApi {
  ir::Symbol symbol;
  std::string c_name;  // "dim_seq"
};

struct PortApi {
  ir::Port port;
  int position = 0;    // among the body's inputs or outputs
  std::string c_name;  // "in_image", "out_scores"
};

struct StateApi {
  PortApi input;
  PortApi output;
  const plan::Cache* cache = nullptr;
  int64_t offset = 0;         // from the function's first copy
  int64_t initial_bytes = 0;  // what a first call may read
};

struct FunctionApi {
  const lower::FunctionCode* code = nullptr;
  std::string word;    // "predict"
  std::string symbol;  // "digits_predict"
  std::vector<PortApi> inputs;
  std::vector<PortApi> outputs;
  std::vector<StateApi> states;

  std::vector<DimensionApi> arguments;  // free dimensions that the caller gives
  std::vector<DimensionApi> kept;       // free dimensions of the state, whether arguments or not
  std::vector<DimensionApi> results;    // data-dependent dimensions of the caller's outputs

  int64_t state_offset = 0;  // of the first copy within the workspace
  int64_t copy_bytes = 0;
  int64_t state_bytes = 0;      // both copies, the caches, and the kept bytes that it has a share in
  int64_t workspace_bytes = 0;  // for one thread, with the state of all functions
};

struct PackageApi {
  std::string name;
  const target::Target* target = nullptr;
  std::string mark;  // see identity.h
  std::vector<FunctionApi> functions;
  std::vector<FunctionApi> imports;  // `word` is the package and the name; they have no symbol
  std::map<int64_t, int64_t> kept;   // see lower::FunctionCode
  int64_t state_bytes = 0;           // with those, which come first
  int64_t workspace_bytes = 0;       // the most over the functions
  int64_t scratch_bytes = 0;         // likewise
  int64_t weights_bytes = 0;
  int64_t largest_array = 0;  // in bytes, of the workspace, the weights, the inputs and the outputs
};

// The result refers to `target` and `code`. Fails if an array is too large for the target's pointers.
PackageApi describe_api(const std::string& name, const target::Target& target, const emit::TargetCode& code);

// The position of a symbol in a list, or -1.
int position_of(const std::vector<DimensionApi>& dimensions, const ir::Symbol& symbol);

// An upper bound that uses only free dimensions.
ir::Dim bound_of(const FunctionApi& function, const ir::Dim& dim);

// The typed function's declaration, without the semicolon.
std::string prototype(const PackageApi& package, const FunctionApi& function);

// The member of NAME_instance that tracks the function's state.
inline std::string state_member(const FunctionApi& function) { return "state_" + function.word; }

}  // namespace mlpk::interface
