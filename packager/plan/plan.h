// A graph as an ordered list of kernel calls over buffers.
//
// A value is either in memory, as a View, or is worked out element by element inside the kernel that
// reads it. A kernel has at most one anchor: a node such as a convolution, which owns the loops. The
// elementwise nodes between the anchor and the kernel's result are its epilogue.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "packager/ir/graph.h"
#include "packager/plan/cache.h"
#include "packager/plan/view.h"

namespace mlpk::plan {

struct Buffer {
  enum class Kind : uint8_t { Input, Output, Constant, Arena, Band };
  Kind kind = Kind::Arena;
  DType dtype = DType::F32;
  int64_t bytes = 0;     // at the bound
  int64_t position = 0;  // the input's or output's number, or the byte offset in the arena
  const ir::Node* constant = nullptr;
};

struct Call {
  const ir::Node* anchor = nullptr;
  ir::Values results;  // one, unless the anchor has more
  std::vector<View> destinations;
  std::map<ir::Value, View> memory;    // every value that is read, not computed
  std::vector<const ir::Node*> nodes;  // every node that is computed, in the graph's order

  // Set where the anchor is the second product of an attention (attention.h).
  const ir::Node* scores = nullptr;
  const ir::Node* softmax = nullptr;

  // Tables of weights that are read from the panels of ir::stored_rows(), so as to be stored once and packed.
  std::set<ir::Value> tables;
  int64_t journal = 0;  // where the anchor is a Scatter into a cache: Cache::journal

  // For a stage of strips. It then computes a range of at most `most_lines` lines, which are the positions of
  // its result's axes up to this one.
  int line_axis = -1;
  int64_t most_lines = 0;

  bool overlaps = false;  // whether it writes over what it reads: see overlap.h
};

// Calls that take turns, a few lines at a time: see strips.h.
struct Strips {
  // What the stages write to one buffer. For the result's lines from y up to z, they must have written those
  // from pace * y + back up to pace * z + lead.
  struct Band {
    int buffer = 0;
    ir::Dim lines;  // of an image
    ir::Dim line_bytes;
    int64_t pace = 1;
    int64_t lead = 0;
    int64_t back = 0;
    int64_t halo = 0;  // lines that are kept from one strip to the next
  };
  std::vector<Call> stages;
  std::vector<Band> bands;  // the last is the result, which is stored whole
  ir::Dim images;
  int64_t height = 1;          // of a strip, in the result's lines
  int64_t bytes = 0;           // of the other bands, whose buffers have their positions within these
  std::optional<View> memory;  // for them; without it, each thread has its own in its scratch
};

// A call of another function. All the views are dense.
struct Invoke {
  const ir::Node* node = nullptr;
  std::vector<View> inputs;
  std::vector<View> outputs;
  View workspace;  // the callee's arena, which is one of the caller's buffers for this step
};

// An integer or bool that control flow reads.
using Scalar = std::variant<ir::Dim, View>;

struct Require {
  const ir::Node* node = nullptr;
};

struct Bind {
  Scalar value;
  const ir::Node* node = nullptr;
};

struct Step;
using Steps = std::vector<Step>;

struct Branch {
  Scalar condition;
  Steps then_steps;
  Steps else_steps;
};

// See ir::Loop. All the views are dense.
struct Loop {
  // After each trip `from` is copied to `to`, or to the trip's row of `to`.
  struct Transfer {
    View from;
    View to;
    ir::Dim bytes;
  };
  Scalar trips;
  Scalar first_condition;
  Scalar next_condition;
  View counter;  // an i64: the trip while the loop runs, and the trips made after it
  ir::Dim capacity;
  Steps body;
  std::vector<Transfer> carried;
  std::vector<Transfer> stacked;
};

struct Step {
  std::variant<Call, Strips, Invoke, Require, Bind, Branch, Loop> action;
};

// By (output, input), where one step writes the first buffer and is the last to read the second. They may
// share space if the output starts at least this many bytes below the input.
using Leads = std::map<std::pair<int, int>, int64_t>;

// Points into its graph.
struct Plan {
  std::vector<Buffer> buffers;
  Steps steps;
  int64_t arena_bytes = 0;
  Leads leads;
  std::vector<Cache> caches;
  std::shared_ptr<const ir::Graph> token_graph;  // see make_plan()
};

struct Options {
  int64_t alignment = 64;
  bool fuse = true;       // compute elementwise nodes inside other kernels
  bool place = true;      // compute the parts of a Concat, and transposed results, straight into their places
  bool attention = true;  // compute both products of an attention in one kernel
  bool reuse = true;      // give a dead buffer's space to later ones
  bool overlap = false;   // let a layer write over its input; see overlap.h
  std::map<const ir::Function*, int64_t> arenas;  // the bytes of each callee's
  bool append = true;                             // add to caches where they lie; see cache.h
  bool small_processor = false;                   // see target::is_small()
  bool has_vectors = true;
  int64_t cache_bytes = 0;                  // if not 0, layers run by strips to stay within it
  std::optional<int64_t> most_arena_bytes;  // or else within this
  bool strips_input = false;  // without that: strips_for_input(), where it makes the arena smaller
};

// `token_graph` is the same function for an ir::token_count() of 1. If it is given, the plan has both bodies.
Plan make_plan(const ir::Graph& graph, const Options& options,
               std::shared_ptr<const ir::Graph> token_graph = nullptr);

// Throws InternalError if a buffer is read before it is written, or shares arena space with a live one.
void verify(const Plan& plan);

std::string to_string(const Plan& plan);

}  // namespace mlpk::plan
