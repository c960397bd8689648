// What a generator works with while it writes one kernel for one instruction set.
//
// A generator writes the anchor's loops. It reads operands through element() and vector(), which compute
// whatever was fused in front of it, and hands each result to finish(), which runs the epilogue and stores.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "packager/kernels/arguments.h"
#include "packager/kernels/schedule.h"
#include "packager/kir/builder.h"
#include "packager/plan/plan.h"
#include "packager/target/target.h"

namespace mlpk::kernels {

using ir::Dim;
using kir::Expr;
using Index = std::vector<Dim>;

// A range [begin, end) given to a kernel is in these parts of its whole work.
constexpr int64_t kWorkParts = 1024;

// A tensor in memory.
struct Strided {
  Expr pointer;
  ir::Shape strides;

  Dim offset(const Index& index) const;
  Expr at(const Index& index) const { return pointer[offset(index)]; }
};

// The lanes of a vector: lane l has `first` + l wherever an index has `first`, for l below `count`.
// Made by Kernel::lanes().
struct Lanes {
  Dim first;
  Dim count;
};

// The row-major index of a position in a shape, and back.
Index unflatten(const Dim& position, std::span<const Dim> shape);
Dim flatten(std::span<const Dim> index, std::span<const Dim> shape);

// An index with further axes.
Index extended(Index index, const Index& more);

struct Choices {
  bool optimize_size = false;
  bool winograd = true;
  int64_t model_bytes = 0;  // the limit on packed weights grows with it
};

struct Settings {
  const target::Target& target;
  const target::Variant& variant;
  Choices choices;
  std::optional<Tile> tile;  // in place of the one that the estimates favour
};

class Kernel {
 public:
  Kernel(const plan::Call& call, std::span<const ir::Symbol> symbols, const Settings& settings,
         std::vector<Argument>& arguments);

  kir::Builder& code() { return code_; }
  const plan::Call& call() const { return call_; }
  const ir::Node& anchor() const { return *call_.anchor; }
  template <class Op>
  const Op* anchor_as() const {
    return call_.anchor != nullptr ? call_.anchor->as<Op>() : nullptr;
  }
  const Settings& settings() const { return settings_; }
  const Schedule& schedule() const { return schedule_; }
  void set_schedule(const Schedule& schedule) { schedule_ = schedule; }
  int width() const { return settings_.variant.lanes; }
  bool is_small() const { return target::is_small(settings_.target); }
  // Whether expressions of this type can be computed a vector at a time.
  bool has_vectors(DType dtype) const;

  // ---- Reading. The index must be within the value's shape, in every lane that counts.
  Expr element(ir::Value value, const Index& index);
  Expr vector(ir::Value value, const Index& index, const Lanes& lanes);  // where has_vectors()
  Lanes lanes(const Dim& first, const Dim& count, const Dim& extent);    // along an axis of that extent
  // For the first operand of MatMul and Conv, which the plan keeps in memory.
  Strided memory(ir::Value value);

  bool is_in_memory(ir::Value value) const {
    return call_.memory.contains(value) || provided_.contains(value);
  }
  // Says where the generator has put a value that it computes itself.
  void provide(ir::Value value, Strided place) { provided_[value] = std::move(place); }

  // ---- Writing. An anchor that takes an epilogue (plan/fusion.h) uses finish(), once for each element of
  // its result. Any other reads and writes its results directly.
  void finish(const Index& index, const Expr& value);
  void finish(const Index& index, const Lanes& lanes, const Expr& value);
  Strided result(int position = 0);

  // Counts the vector reads and writes that had to go lane by lane so far.
  int irregular() const { return irregular_; }
  void note_irregular(int count = 1) { irregular_ += count; }

  // Checks an index that came from data, counting a negative one from the end. One that is out of range sets
  // the kernel's status and is replaced by 0. Where the size can be 0, the caller must guard its access.
  Dim checked_index(const Expr& value, const Dim& size);

  // ---- Resources
  // Read-only data in the weights. All variants of a kernel must give a name the same meaning: `make` is
  // called for the first alone.
  Expr constant(const std::string& name, const std::function<Tensor()>& make);
  // The same for a rearrangement of a constant operand. Calls that differ only in such operands, or in
  // operands that they read from memory, are generated once (lower/kernel_memo.h): no choice may depend on
  // their elements.
  Expr constant(const std::string& name, ir::Value source, const Derive& derive);
  Expr zeros(DType dtype, int64_t count);
  // Fails if the weights may not be this large. Call it before making data that padding may have multiplied.
  void require_room(int64_t bytes) const;
  // This thread's uninitialised memory, aligned, for count.upper() elements.
  Expr scratch(const std::string& name, DType dtype, const Dim& count);

  // Names a header of the prelude that mlpk_kernel.h does not include.
  void include(std::string header) { result_.headers.insert(std::move(header)); }

  // The outermost loop, which threads may share; at most one a kernel, with nothing written outside it.
  // `work` is the whole kernel's count of simple operations, a multiply-add being two, and must not depend
  // on the variant.
  void tasks(const Dim& count, const Dim& work, const kir::Builder::LoopBody& body);
  // The same over all the positions of a shape.
  void tasks(std::span<const Dim> shape, const Dim& work, const std::function<void(const Index&)>& body);
  static bool worth_sharing(const Dim& work);
  // unflatten(), with each coordinate in a variable.
  Index coordinates(const Dim& position, std::span<const Dim> shape, const std::string& name = "i");

  // A stage of strips computes only some lines (plan::Call::line_axis). Either its tasks' shape starts with
  // the axes of the lines, or its generator asks for their range here, and its tasks cover just that.
  struct Lines {
    Dim first;
    Dim count;
  };
  bool is_stage() const { return call_.line_axis >= 0; }
  Lines lines();
  // The positions of the result's first `axes` axes that the call computes.
  Lines positions(int axes);

  // What a parameter of the finished function stands for.
  struct Parameter {
    enum class Kind : uint8_t { Size, Argument, Scratch, Begin, End };
    Kind kind = Kind::Size;
    int64_t position = 0;  // the symbol's id, the argument's number, or the byte offset in the scratch
  };

  struct Result {
    kir::Function function;
    std::vector<Parameter> parameters;
    int64_t scratch_bytes = 0;
    Dim work;
    bool shared = false;  // whether it takes a range
    std::set<std::string> headers;
  };

  Result done();

 private:
  // Finds the argument, or else adds it, with the data that `make` gives if it has a name.
  Expr argument(const std::string& hint, kir::Type::Form form, Argument wanted,
                const std::function<Tensor()>& make = {});
  Dim range_parameter(const char* name, Parameter::Kind kind, int64_t most);

  const plan::Call& call_;
  const Settings& settings_;
  Schedule schedule_;
  std::vector<Argument>& arguments_;
  kir::Builder code_;
  Expr status_;
  std::map<int, Expr> pointers_;         // by argument
  std::map<int, Parameter> parameters_;  // by variable
  std::map<ir::Value, Strided> provided_;
  Result result_;
  int irregular_ = 0;
  std::optional<Lines> lines_;
};

}  // namespace mlpk::kernels
