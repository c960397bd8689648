// The primitives of the graph, and what each one means. packager/eval is the executable form of this file.
//
// Tensors are dense and row-major with a static rank. Axes are never negative. An operation that
// "broadcasts" takes operands of the result's rank, and stretches each axis of constant size 1.
//
// Arithmetic is defined for every input:
//   - Integers wrap. x / 0 and x % 0 are 0, and MIN / -1 is MIN. A shift by a count that is negative or
//     not below the width shifts every bit out.
//   - Floats follow IEEE 754, with no fast-math. Min and Max give NaN if either operand is NaN. The order
//     in which a reduction or contraction adds is not specified, and it may use fused multiply-adds.
//   - Storage-only types (formats/tensor/dtype.h) are moved, selected and cast, and nothing else.
//   - An index out of range fails the call with MLPK_ERROR_INDEX.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/base/lists.h"
#include "formats/size/dim.h"
#include "formats/tensor/tensor.h"
#include "packager/ir/signature.h"

namespace mlpk::ir {

using Axes = std::vector<int>;
using Ints = std::vector<int64_t>;

// Operations of one kind are equal if their attributes are, and some have none.
template <class T>
  requires std::is_empty_v<T>
bool operator==(const T& /*a*/, const T& /*b*/) {
  return true;
}

// ---- Sources

// An input of the graph or of a region.
struct Parameter {};

struct Constant {
  Tensor value;
  std::string name;  // the model's, for people
  bool operator==(const Constant& other) const { return value == other.value; }
};

// An i64 tensor of constant shape whose elements are sizes.
struct Sizes {
  std::vector<Dim> values;
  bool operator==(const Sizes&) const = default;
};

// The i64 vector 0, 1, 2, ...
struct Iota {};

// ---- Elementwise

// clang-format off
enum class Fn : uint8_t {
  Neg, Abs,                       // numbers
  Not,                            // logical on bool, bitwise on integers
  Floor, Ceil, Round,             // floats, as are the next two lines; Round takes ties to even
  Sqrt, Exp, Expm1, Log, Log1p,
  Tanh, Sigmoid, Erf, Sin, Cos, Atan,
  Add, Sub, Mul,                  // numbers
  Div, Rem,                       // integers truncate; Rem has the dividend's sign, as fmod does
  Pow,                            // for integers, a negative exponent gives the truncated quotient
  Min, Max,                       // numbers and bool
  And, Or, Xor,                   // bool and integers
  Shl, Shr,                       // integers; Shr keeps the sign of a signed type
  Eq, Lt, Le,                     // give bool
  Select,                         // (bool, if true, if false)
};
// clang-format on

std::string_view name(Fn fn);
int arity(Fn fn);

// Broadcasts. Operands have one type, apart from Select's condition.
struct Elementwise {
  Fn fn;
  bool operator==(const Elementwise&) const = default;
};

// To the result's type. To a float: nearest, ties to even (formats/tensor/minifloat.h explains `saturate`).
// Float to integer: truncates and saturates, with NaN as 0. Integer to integer: wraps. To bool: x != 0.
struct Cast {
  bool saturate = false;
  bool implicit = false;  // made by Builder::narrow, and so skipped by Builder::widen
  bool operator==(const Cast&) const = default;
};

// The same bits as another type of the same size.
struct Bitcast {};

// ---- Movement. The result's shape is in its type.

struct Reshape {};

// Axis i of the result is axis permutation[i] of the input.
struct Transpose {
  Axes permutation;
  bool operator==(const Transpose&) const = default;
};

// One item for each axis, reordered as Transpose does.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Axes& permutation) {
  return mapped<T>(permutation, [&](const int axis) { return items[axis]; });
}

struct Broadcast {};

// result[i] = input[starts + i * steps] on every axis, always within the input. Steps may be negative.
struct Slice {
  std::vector<Dim> starts;
  Ints steps;
  bool operator==(const Slice&) const = default;
};

// (input, scalar fill): result[i] = input[i - before] where that exists, and the fill elsewhere.
// The amounts before and after may be negative, which crops.
struct Pad {
  std::vector<Dim> before;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis = 0;
  bool operator==(const Concat&) const = default;
};

// How Gather and Scatter find an element of their data for each point of an iteration space: data axis a
// takes the point's coordinate on axis follows[a] or, where that is kIndexed, the next index operand's
// element at the point. Index operands are i32 or i64 and broadcast to the space. An index in [-size, 0)
// counts from the end. A followed axis of the space is no longer than the data's.
constexpr int kIndexed = -1;

// (data, indices...). The space is the result.
struct Gather {
  Axes follows;
  bool operator==(const Gather&) const = default;
};

// Replace is for Scatter only.
enum class Reduction : uint8_t { Sum, Product, Min, Max, Replace };

std::string_view name(Reduction reduction);

// (data, updates, indices...): a copy of the data with the updates combined in, in row-major order.
// The space is the updates.
struct Scatter {
  Axes follows;
  Reduction combine = Reduction::Replace;
  bool operator==(const Scatter&) const = default;
};

// ---- Reductions and contractions

// Reduced axes, in ascending order, stay with size 1. Reducing nothing gives the identity: 0, 1, or the
// type's highest or lowest value (an infinity for floats).
struct Reduce {
  Reduction combine;
  Axes axes;
  bool operator==(const Reduce&) const = default;
};

// The i64 position of the first or last extreme along an axis, which stays with size 1. NaN is the most
// extreme value in both directions. An empty axis gives 0.
struct ArgReduce {
  bool largest = true;
  bool last = false;
  int axis = 0;
  bool operator==(const ArgReduce&) const = default;
};

// The inclusive running reduction along an axis.
struct Scan {
  Reduction combine;
  int axis = 0;
  bool operator==(const Scan&) const = default;
};

// [..., M, K] x [..., K, N] -> [..., M, N]. The leading axes broadcast. Operands have the result's type,
// except that integers under 32 bits, in any mix, give i32.
struct MatMul {};

// Output position o and tap t read input position o * stride + t * dilation - before on each spatial axis.
// Positions outside the input are skipped. The result's spatial extents are in its type.
struct Window {
  Ints strides;
  Ints dilations;
  std::vector<Dim> before;
  bool operator==(const Window&) const = default;
};

// Channels last: [N, spatial..., C] x [taps..., C / groups, M] -> [N, spatial..., M]. Types as for MatMul.
// Taps and channel counts are constants.
struct Conv {
  Window window;
  int64_t groups = 1;
  bool operator==(const Conv&) const = default;
};

// Channels last: [N, spatial..., C] -> [N, spatial..., C], by Sum or Max.
struct Pool {
  Reduction combine;
  Ints taps;
  Window window;
  bool operator==(const Pool&) const = default;
};

// ---- Composites: kept whole for their fast kernels. passes/expand.cpp decomposes each.

// exp(x - max) / sum along one axis.
struct Softmax {
  int axis = 0;
  bool operator==(const Softmax&) const = default;
};

// Over the last axis: c / sqrt(mean(c * c) + epsilon), where c is x - mean(x) if `center`, or else x.
struct Normalize {
  bool center = true;
  double epsilon = 0;
  bool operator==(const Normalize&) const = default;
};

// [rows, n, 1 or 2] -> [rows, n, 2]: the discrete Fourier transform of each row of real or complex f32, with
// this sign in its exponent. n is a constant power of two.
struct Fourier {
  int sign = -1;
  bool operator==(const Fourier&) const = default;
};

// f32 -> i8 or u8: cast(round(x / scale) + zero). The scale is positive and normal, and the type holds the
// zero point.
struct Quantize {
  Affine affine;
  bool operator==(const Quantize&) const = default;
};

// (stored, scale) or (stored, scale, zero) -> f32: (stored - zero) * scale, with each operand cast to f32
// first. The stored type has at most 16 bits. Scale and zero broadcast, but on axis a they have one element
// for each blocks[a] positions.
struct Dequantize {
  Ints blocks;
  bool operator==(const Dequantize&) const = default;
};

// (i8 or u8, a table of 256 of either): the table's entry for each element's bits.
struct Lookup {};

// Defined in quantized.h, with the arithmetic of the two layers below.
struct QuantizedFilter;
struct QuantizedSum;

// i8 or u8 [N, H, W, C] -> [N, H', W', M]: a convolution with constant weights, then its requantisation.
struct QuantizedConv {
  std::shared_ptr<const QuantizedFilter> filter;
  bool operator==(const QuantizedConv&) const = default;
};

// Two operands of the result's type, which is i8 or u8, each with a scale and a zero point of its own.
struct QuantizedAdd {
  std::shared_ptr<const QuantizedSum> sum;
  bool operator==(const QuantizedAdd&) const = default;
};

// ---- Order and selection

// The i64 positions that sort the last axis, stably, with NaN above every number. The result's last axis
// may be shorter than the input's, and then holds the first positions.
struct Sort {
  bool descending = false;
  bool operator==(const Sort&) const = default;
};

// bool [n] -> (i64 [n]: the positions of the true elements, then zeros; i64 scalar: their count).
struct Compact {};

// Greedy non-maximum suppression, on each row r by itself.
// (f32 [R, n, 4]: boxes as low y, low x, high y, high x, best first; bool [R, n]: eligible;
//  f32 scalar: threshold; i64 scalar: limit) -> bool [R, n]: kept.
// An eligible box is kept if fewer than `limit` are kept so far and its intersection over union with each
// of those is not above the threshold. Boxes that do not intersect never suppress each other.
struct Suppress {};

// Defined in forest.h.
struct Forest;

// f32 or f64 [rows, features] -> [rows, targets] of the same type.
struct TreeEnsemble {
  std::shared_ptr<const Forest> forest;
  bool operator==(const TreeEnsemble&) const = default;
};

// ---- Sizes at run time. These have no results, keep their place, and are never removed as unused.

// Fails the call with MLPK_ERROR_SHAPE unless first <= second or, if `exact`, first == second.
struct Require {
  Dim first;
  Dim second;
  bool exact = false;
  std::string what;  // names the two, for people
  bool operator==(const Require&) const = default;
};

// (i64 scalar): gives a symbol its value for the nodes after it in its region. Fails the call with
// MLPK_ERROR_BOUND if the value is outside the symbol's range.
struct Bind {
  Symbol symbol;
  std::string value;  // the model's name for it, if --bound can take that
  bool operator==(const Bind&) const = default;
};

// ---- Control flow. Regions use outer values freely. A region's result types use no symbol bound in it.

// (bool scalar), with a "then" and an "else" region that take nothing and give the node's types.
struct If {};

// (i64 scalar: trips, bool scalar: go on, carried...) -> (i64 scalar: trips made, carried..., stacked...)
// The region maps (i64 scalar: trip, carried...) to (bool scalar: go on, carried..., rows...), and runs
// while `go on` holds and fewer than `trips` are made. Carried values keep their types. Each stacked result
// is [capacity, row's shape...], with zeros past the trips made. With any such result, starting a trip
// beyond the capacity fails the call with MLPK_ERROR_BOUND.
struct Loop {
  Dim capacity;
  bool operator==(const Loop&) const = default;
};

// ---- Calls

// Defined in function.h.
struct Function;
using FunctionPtr = std::shared_ptr<const Function>;

// (the callee's inputs) -> (its outputs), state included. The callee's convention is never Typed or Part.
struct Call {
  FunctionPtr callee;
  std::vector<Dim> dims;        // the value of each of the callee's free symbols, which is within its range
  std::map<int, Symbol> binds;  // by id, the callee's other symbols that its outputs use: the caller's own,
                                // which the call sets as a Bind does
  bool operator==(const Call&) const = default;
};

using Op = std::variant<Parameter, Constant, Sizes, Iota, Elementwise, Cast, Bitcast, Reshape, Transpose,
                        Broadcast, Slice, Pad, Concat, Gather, Scatter, Reduce, ArgReduce, Scan, MatMul, Conv,
                        Pool, Softmax, Normalize, Fourier, Quantize, Dequantize, Lookup, QuantizedConv,
                        QuantizedAdd, Sort, Compact, Suppress, TreeEnsemble, Require, Bind, If, Loop, Call>;

// "conv", or for an Elementwise its function: "add".
std::string_view name(const Op& op);

// The sizes among its attributes. A quantised layer has its window by pointer, and so gets a copy of its own.
std::span<Dim> sizes_in(Op& any);

}  // namespace mlpk::ir
