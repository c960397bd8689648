// Appends nodes to a graph and works out their types.
//
// Operands that do not fit together are the model's fault: those throw Error, and the importer adds the
// node's name. Sizes that may or may not fit get a Require node. Axes may be negative here. Operations
// that change nothing return their input. Arithmetic on storage-only types widens, computes and narrows.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "packager/ir/graph.h"

namespace mlpk::ir {

// A value, or a number that takes the type of the operand beside it.
struct Operand {
  Operand(Value v) : value(v) {}    // NOLINT(google-explicit-constructor)
  Operand(double n) : number(n) {}  // NOLINT(google-explicit-constructor)
  Value value;
  double number = 0;
};

// The axis in [0, rank), or an Error.
int normalize_axis(int64_t axis, int rank);

// 0, 1, ..., rank - 1
Axes all_axes(int rank);
Axes inverse(const Axes& permutation);

class Builder {
 public:
  // `on_add` is called after each new node, and may throw.
  explicit Builder(Graph& graph, std::function<void()> on_add = {})
      : graph_(graph), region_(&graph.body), on_add_(std::move(on_add)) {}

  Graph& graph() { return graph_; }

  // Names the model's node that the next nodes come from.
  void set_origin(std::string origin) { origin_ = std::move(origin); }
  const std::string& origin() const { return origin_; }

  // Appends a node as given. Prefer the checked functions below.
  const Node& add(Op op, Values inputs, std::vector<Type> types, std::vector<Region> regions = {});
  Value one(Op op, Values inputs, Type type);  // with one result
  Value clone(const Node& node, Values inputs) { return one(node.op, std::move(inputs), node.types[0]); }
  Value parameter(Type type);

  // ---- The signature. All free symbols are made before the first bind().
  Dim free_symbol(std::string name, int64_t min, int64_t max);  // a constant if min == max
  Value input(std::string name, Type type);
  void output(std::string name, Value value, std::vector<std::string> labels = {});

  // ---- Sources
  Value constant(Tensor tensor, std::string name = {});
  Value scalar(DType dtype, double number);
  Value ints(const Ints& values);                    // i64 [n]
  Value size(const Dim& value);                      // i64 scalar
  Value sizes(std::vector<Dim> values);              // i64 [n]
  Value iota(const Dim& count);                      // i64 [count]
  Value iota(const Dim& count, int axis, int rank);  // the same along one axis of a shape of ones
  Value full(DType dtype, Shape shape, double number);

  // ---- Elementwise, with NumPy's broadcasting: ranks may differ.
  Value apply(Fn fn, const std::vector<Operand>& operands);
  Value unary(Fn fn, Value x) { return apply(fn, {x}); }
  Value add(Operand a, Operand b) { return apply(Fn::Add, {a, b}); }
  Value sub(Operand a, Operand b) { return apply(Fn::Sub, {a, b}); }
  Value mul(Operand a, Operand b) { return apply(Fn::Mul, {a, b}); }
  Value div(Operand a, Operand b) { return apply(Fn::Div, {a, b}); }
  Value min(Operand a, Operand b) { return apply(Fn::Min, {a, b}); }
  Value max(Operand a, Operand b) { return apply(Fn::Max, {a, b}); }
  Value eq(Operand a, Operand b) { return apply(Fn::Eq, {a, b}); }
  Value lt(Operand a, Operand b) { return apply(Fn::Lt, {a, b}); }
  Value le(Operand a, Operand b) { return apply(Fn::Le, {a, b}); }
  Value gt(Operand a, Operand b) { return lt(b, a); }
  Value ge(Operand a, Operand b) { return le(b, a); }
  Value both(Value a, Value b) { return apply(Fn::And, {a, b}); }
  Value either(Value a, Value b) { return apply(Fn::Or, {a, b}); }
  Value select(Value condition, Operand a, Operand b) { return apply(Fn::Select, {condition, a, b}); }
  Value clamp(Value x, Operand low, Operand high) { return min(max(x, low), high); }
  Value cast(Value x, DType dtype, bool saturate = false);
  Value bitcast(Value x, DType dtype);

  // To f32, i8 or u8 if storage-only, and back. Widening what narrow() gave skips the rounding, so a chain
  // of float16 operations computes in float32 throughout.
  Value widen(Value x);
  Value narrow(Value x, DType dtype);

  // ---- Quantisation. Scale and zero point broadcast as in NumPy, and the zero point may be absent.

  Value quantize(Value x, Affine affine, DType dtype);
  Value dequantize(Value stored, Value scale, Value zero, Ints blocks = {});
  Value lookup(Value x, Value table);

  // ---- Movement
  Value reshape(Value x, Shape shape);
  Value flatten(Value x) { return reshape(x, {x.type().size()}); }
  Value unsqueeze(Value x, int axis);
  Value squeeze(Value x, int axis);
  Value with_rank(Value x, int rank);  // adds leading axes of size 1
  Value transpose(Value x, Axes permutation);
  Value move_axis(Value x, int from, int to);
  Value broadcast(Value x, Shape shape);
  Shape broadcast_shapes(const Shape& a, const Shape& b);
  Value slice(Value x, std::vector<Dim> starts, Ints steps, Shape shape);
  Value slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step = 1);
  Value reverse(Value x, int axis);
  Value pad(Value x, std::vector<Dim> before, const std::vector<Dim>& after, Operand fill);
  Value concat(Values parts, int axis);

  // See Gather and Scatter in op.h. Indices broadcast to the space as in NumPy.
  Value gather(Value data, Axes follows, Values indices, Shape shape);
  // numpy.take, but the first `batch_axes` of the data and of the indices go together.
  Value take(Value data, Value indices, int axis, int batch_axes = 0);
  Value take_along(Value data, Value indices, int axis);  // the result has the indices' shape
  Value scatter(Value data, Axes follows, Values indices, Value updates, Reduction combine);

  // ---- Reductions and contractions
  Value reduce(Reduction combine, Value x, Axes axes, bool keep_axes = true);
  Value mean(Value x, const Axes& axes, bool keep_axes = true);  // of integers: truncated, never wrapped
  Value arg_reduce(Value x, int axis, bool largest, bool last = false);
  Value scan(Reduction combine, Value x, int axis);
  Value matmul(Value a, Value b);  // numpy.matmul: vectors and differing ranks too
  Value conv(Value x, Value weights, Window window, int64_t groups, const Shape& spatial_result);
  Value pool(Reduction combine, Value x, Ints taps, Window window, const Shape& spatial_result);
  Value softmax(Value x, int axis);
  Value normalize(Value x, bool center, double epsilon);

  // ---- Order and selection
  Value sort(Value x, bool descending, const Dim& count);
  // bool [n] -> i64 [count], with a newly bound symbol of that name. Its bound is `most`, or else n's.
  Value nonzero(Value mask, const std::string& name = "count", std::optional<int64_t> most = {});
  Value suppress(Value boxes, Value eligible, Value threshold, Value limit);
  Value tree_ensemble(Value x, std::shared_ptr<const Forest> forest);

  // ---- Sizes at run time. `what` names the sizes in the Error for a condition that can never hold.
  void require(Require condition);
  void require_le(const Dim& a, const Dim& b, std::string_view what) {
    require({a, b, false, std::string(what)});
  }
  void require_eq(const Dim& a, const Dim& b, std::string_view what) {
    require({a, b, true, std::string(what)});
  }
  // A new symbol that takes an integer tensor's only element. `hint` is made unique, and `name` is Bind's
  // value.
  Dim bind(Value value, const std::string& hint, int64_t min, int64_t max, const std::string& name = {});

  // Asked when a size that may be 1 at a call meets another: whether it then broadcasts. Without this, or if
  // it says no, the two must be equal.
  std::function<bool(const Dim& size, const Dim& other)> may_stretch;

  // ---- Control flow
  using RegionBody = std::function<Values(const Values& parameters)>;
  Region region(const std::vector<Type>& parameters, const RegionBody& body);

  // The region to which nodes are being added has a number, and is open until its body returns.
  int region_number() const { return open_.back().number; }
  bool is_open(int region) const;
  Values trips() const;  // of the loops around it, outermost first

  // Both regions must give the same types.
  Values if_else(Value condition, Region then_region, Region else_region);

  // `body` gets (trip, carried...) and gives (go on, carried..., rows...); see Loop in op.h.
  // Returns (trips made, carried..., stacked...).
  Values loop(Value trips, Value go_on, const Values& carried, const Dim& capacity, const RegionBody& body);

  // A loop of exactly `trips`: `body` gives (carried..., rows...). Returns (carried..., stacked...).
  Values repeat(const Dim& trips, const Values& carried, const RegionBody& body);

  // ---- Calls. The callee's free dimensions are read off the arguments, and required to be in range. Sizes
  // that it finds in its data become new symbols.
  Values call(const FunctionPtr& callee, Values arguments);

 private:
  Symbol new_symbol(const std::string& hint, int64_t min, int64_t max);
  bool stretches(const Dim& size, const Dim& other) const;
  Value stretchable_to(Value x, const Shape& shape);
  Values index_operands(Value data, const Axes& follows, Values indices, const Shape& space);

  struct OpenRegion {
    int number = 0;
    Value trip;
  };

  Graph& graph_;
  Region* region_;
  std::vector<OpenRegion> open_ = {{}};
  int regions_made_ = 0;
  std::function<void()> on_add_;
  std::string origin_;
};

}  // namespace mlpk::ir
