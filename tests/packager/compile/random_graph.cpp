#include "tests/packager/compile/random_graph.h"

#include <cmath>

#include "formats/base/error.h"
#include "tests/packager/compile/grower.h"

namespace mlpk::testing {

using ir::Dim;
using ir::Fn;
using ir::Value;

namespace {

constexpr double kLargestTame = 8;
constexpr double kTolerance = 2e-5;  // of a value's size

Grown merged(const Grown& a, const Grown& b, Value value) {
  return {value, a.rounded || b.rounded, a.extreme || b.extreme, std::max(a.size, b.size)};
}

}  // namespace

std::vector<Tensor> RandomGraph::make_inputs(const Extents& symbols, Random& random) const {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Type& type = graph.signature.inputs[i].type;
    Extents shape;
    for (const Dim& dim : type.shape) shape.push_back(dim.evaluate(symbols));
    tensors.push_back(inputs[i].indexes
                          ? random.indices(type.dtype, shape, inputs[i].indexes->evaluate(symbols))
                          : random.tensor(type.dtype, shape, inputs[i].extremes));
    for (int64_t j = 0; inputs[i].any_bytes && j < tensors.back().size(); ++j)
      tensors.back().set_int(j, random.below(256));
  }
  return tensors;
}

RandomGraph random_graph(uint64_t seed) {
  RandomGraph result;
  Grower(result, seed).grow();
  return result;
}

void Grower::grow() {
  theme_ = random_.pick({Theme::Any, Theme::Any, Theme::Any, Theme::Any, Theme::Image, Theme::Image,
                         Theme::Matrix, Theme::Matrix, Theme::Layers, Theme::Attention});
  most_elements_ = random_.one_in(6) ? 150'000 : 6'000;  // the larger is enough to be shared among threads
  for (int count = random_.pick({0, 0, 1, 2}); count > 0; --count) {
    const int64_t least = random_.pick({0, 1, 1, 3});
    symbols_.push_back(b_.free_symbol(fmt::format("n{}", count), least, random_.pick({4, 9, 19, 40})));
  }
  for (const Dim& symbol : symbols_) source({DType::U8, {symbol}}, {}, false);

  const bool has_head = theme_ == Theme::Layers || theme_ == Theme::Attention;
  Grown x = has_head ? head() : start();
  for (int64_t steps = has_head ? random_.between(0, 3) : random_.between(2, 9); steps > 0; --steps) {
    earlier_.push_back(x);
    x = step(x);
    if (random_.one_in(8)) output(x);
    if (random_.one_in(12)) {
      output(x);
      x = earlier_[random_.below(std::ssize(earlier_))];
    }
  }
  output(x);
}

// The shapes for which there are special kernels, and which chance alone seldom gives.
Grown Grower::head() {
  b_.set_origin("head");
  most_elements_ = 20'000;
  const auto input = [&](const ir::Shape& shape) { return Grown{source({DType::F32, shape}, {}, false)}; };
  const Dim batch = random_.one_in(2) ? 1 : any_size(4);
  if (theme_ == Theme::Attention) {
    const Dim heads = any_size(3);
    const Dim queries = any_size(65);
    const Grown x = input({batch, queries, heads, any_size(33)});
    return attention(x.with(b_.transpose(x.value, {0, 2, 1, 3})));
  }
  const int64_t channels = random_.pick({16, 19, 32, 48, 64, 65, 128});
  const auto side = [&] {
    return random_.one_in(3) ? any_size(19) : random_.between(6, channels < 40 ? 30 : 15);
  };
  return conv(input({batch, side(), side(), channels}));
}

Grown Grower::start() {
  const bool is_any = theme_ == Theme::Any;
  const int rank = theme_ == Theme::Image ? random_.pick({3, 4, 4, 4, 4, 5})
                                          : random_.pick({is_any ? 0 : 2, 1, 2, 2, 3, 3, 4});
  ir::Shape shape(rank, 1);
  for (int axis = rank - 1; axis >= 0; --axis) {
    int64_t room = most_elements_ / std::max<int64_t>(ir::product(shape).upper(), 1);
    if (theme_ == Theme::Image && axis < rank - 1)
      room = axis == 0 ? std::min<int64_t>(room, 4) : std::llround(std::pow(room, 1.0 / axis));
    shape[axis] = any_size(room);
    if (theme_ == Theme::Image && axis == rank - 1)
      shape[axis] = std::clamp<int64_t>(shape[axis].upper(), 1, 72);
  }
  const DType dtype = random_.one_in(is_any ? 2 : 5) ? any_dtype() : DType::F32;
  const bool extreme = is_any && random_.one_in(3);
  return {source({dtype, shape}, {extreme}, false), false, extreme && is_float(dtype)};
}

Grown Grower::step(const Grown& x) {
  using G = Grower;
  for (;;) {
    Step chosen = random_.pick<Step>(
        {&G::unary,  &G::unary,     &G::binary,    &G::binary,    &G::binary,    &G::choose,
         &G::cast,   &G::touchy,    &G::transpose, &G::transpose, &G::reshape,   &G::reshape,
         &G::slice,  &G::pad,       &G::concat,    &G::index,     &G::index,     &G::reduce,
         &G::reduce, &G::normalize, &G::matmul,    &G::conv,      &G::pool,      &G::rank,
         &G::select, &G::trees,     &G::branch,    &G::loop,      &G::positions, &G::channels_first});
    if ((theme_ == Theme::Image || theme_ == Theme::Layers) && !random_.one_in(4)) {
      chosen = random_.pick<Step>({&G::conv, &G::conv, &G::conv, &G::pool, &G::binary, &G::binary, &G::unary,
                                   &G::concat, &G::pad, &G::channels_first});
    } else if (theme_ == Theme::Matrix && !random_.one_in(3)) {
      chosen = random_.pick<Step>(
          {&G::matmul, &G::matmul, &G::normalize, &G::binary, &G::unary, &G::transpose, &G::attention});
    }
    b_.set_origin(fmt::format("step{}", earlier_.size()));
    const Grown next = (this->*chosen)(x);
    if (next.value != x.value && next.value.rank() <= 6 &&
        next.value.type().size().upper() <= 4 * most_elements_)
      return next;
  }
}

void Grower::output(const Grown& x) {
  result_.tolerances.push_back(x.rounded ? kTolerance * std::max(x.size, 2.0) : 0);
  b_.output(fmt::format("y{}", result_.tolerances.size()), x.value);
}

DType Grower::any_dtype() {
  if (random_.one_in(2)) return all_dtypes()[random_.below(std::ssize(all_dtypes()))].dtype;
  return random_.pick({DType::F32, DType::F64, DType::I64, DType::I32, DType::I8, DType::U8, DType::Bool});
}

// Under, at and over the widths of vectors and tiles.
Dim Grower::any_size(int64_t most) {
  if (!symbols_.empty() && random_.one_in(3)) {
    const Dim& symbol = symbols_[random_.below(std::ssize(symbols_))];
    if (symbol.upper() <= most) return symbol;
  }
  if (random_.one_in(60)) return 0;
  for (;;) {
    const int64_t size = random_.pick({2, 2, 3, 4, 6, 8, 12, 14, 16, 16, 24, 32, 48, 64, 96, 128, 300}) +
                         random_.pick({-1, 0, 0, 1});
    if (size <= std::max<int64_t>(most, 1)) return size;
  }
}

// Sizes that an input or a constant cannot have are cut from the bound.
Value Grower::source(const ir::Type& type, const RandomGraph::Input& kind, bool is_constant) {
  const auto is_free = [&](const Dim& dim) {
    return std::find(symbols_.begin(), symbols_.end(), dim) != symbols_.end();
  };
  is_constant = is_constant || depth_ > 0;
  ir::Shape whole;
  for (const Dim& dim : type.shape) whole.push_back(is_free(dim) && !is_constant ? dim : dim.upper());
  Value value;
  if (is_constant) {
    const Extents extents = *ir::to_extents(whole);
    value = b_.constant(kind.indexes ? random_.indices(type.dtype, extents, kind.indexes->lower())
                                     : random_.tensor(type.dtype, extents, kind.extremes));
  } else {
    result_.inputs.push_back(kind);
    if (kind.indexes && !is_free(*kind.indexes)) result_.inputs.back().indexes = kind.indexes->lower();
    value = b_.input(fmt::format("x{}", result_.inputs.size()), {type.dtype, whole});
  }
  return b_.slice(value, ir::Shape(whole.size(), 0), ir::Ints(whole.size(), 1), type.shape);
}

Value Grower::fresh(DType dtype, const ir::Shape& shape, bool extremes) {
  const ir::Axes order =
      random_.one_in(4) ? random_.permutation(std::ssize(shape)) : ir::all_axes(std::ssize(shape));
  const bool is_constant = random_.one_in(2);
  return b_.transpose(source({dtype, ir::permuted(shape, order)}, {extremes}, is_constant),
                      ir::inverse(order));
}

// Scaled so that a sum of `depth` products is about as large as the other operand.
Value Grower::weights(DType dtype, const ir::Shape& shape, int64_t depth) {
  const Value raw =
      random_.one_in(4) ? fresh(dtype, shape) : source({dtype, shape}, {!is_float(dtype)}, true);
  return is_float(dtype) ? b_.mul(raw, 1 / std::sqrt(depth + 1)) : raw;
}

Value Grower::indices(const ir::Shape& shape, const Dim& size) {
  const DType dtype = random_.pick({DType::I32, DType::I64});
  return source({dtype, shape}, {.indexes = size}, random_.one_in(3));
}

// A second operand for x: an earlier value, as in a residual connection, or a new one that broadcasts.
Grown Grower::partner(const Grown& x) {
  for (const Grown& other : earlier_) {
    const bool is_alike =
        other.rounded <= x.rounded && other.extreme <= x.extreme && other.size <= kLargestTame;
    if (other.value.type() == x.value.type() && is_alike && random_.one_in(3)) return other;
  }
  ir::Shape shape = x.value.shape();
  const int kind = random_.below(4);
  for (int axis = 0; axis < x.value.rank(); ++axis) {
    if (kind == 0 || (kind == 1 && axis + 1 < x.value.rank()) || (kind == 2 && random_.one_in(2)))
      shape[axis] = 1;
  }
  const DType dtype = x.value.dtype();
  return {fresh(dtype, shape, is_float(dtype) ? x.extreme : random_.one_in(3)), false, x.extreme};
}

// x as a number that is fit for arithmetic.
Grown Grower::tame(const Grown& x) {
  const Value wide = x.value.dtype() == DType::Bool ? b_.cast(x.value, DType::F32) : b_.widen(x.value);
  if (!is_float(wide.dtype())) return {wide};
  if (x.extreme || x.value.dtype() == DType::F8E8M0)
    return {b_.select(b_.eq(wide, wide), b_.clamp(wide, -2, 2), 1)};
  if (x.size > kLargestTame) return x.inexact(b_.mul(wide, 2 / x.size), 2);
  return x.with(wide);
}

Grown Grower::tame_float(const Grown& x) {
  const Grown y = tame(x);
  return is_float(y.value.dtype()) ? y : Grown{b_.cast(b_.apply(Fn::Rem, {y.value, 3}), DType::F32)};
}

Grown Grower::branch(const Grown& x) {
  if (depth_ > 1) return x;
  const Value condition = fresh(DType::Bool, {});
  Grown taken;
  Grown other;
  ++depth_;
  ir::Region first = b_.region({}, [&](const ir::Values&) {
    taken = step(x);
    return ir::Values{taken.value, x.value};
  });
  ir::Region second = b_.region({}, [&](const ir::Values&) {
    const bool can_pass = x.value.type() == taken.value.type();
    other = can_pass ? x : Grown{fresh(taken.value.dtype(), taken.value.shape())};
    return ir::Values{other.value, x.value};
  });
  --depth_;
  if (random_.one_in(2)) std::swap(first, second);
  const ir::Values results = b_.if_else(condition, std::move(first), std::move(second));
  if (depth_ == 0 && random_.one_in(3)) output(x.with(results[1]));
  return merged(taken, other, results[0]);
}

// Carries two values that trade places, and stacks a third.
Grown Grower::loop(const Grown& x) {
  constexpr int64_t kCapacity = 3;
  if (depth_ > 1) return x;
  const Grown tamed = tame(x);
  const Grown first = tamed.inexact(tamed.value, kLargestTame);
  const Value second = fresh(first.value.dtype(), first.value.shape());
  const Value trips = b_.add(indices({}, 2), 2);
  const Value stop = b_.add(b_.cast(indices({}, 2), DType::I64), 3);
  const Value go_on = random_.one_in(4) ? fresh(DType::Bool, {}) : b_.scalar(DType::Bool, 1);
  Grown row;
  ++depth_;
  const ir::Values results =
      b_.loop(trips, go_on, {first.value, second}, kCapacity, [&](const ir::Values& p) {
        row = step(first.with(p[1]));
        const Value trip = b_.cast(p[0], p[1].dtype());
        const Value next = random_.pick({p[1], b_.sub(trip, p[1]), b_.max(p[1], first.value), second});
        return ir::Values{b_.lt(p[0], stop), p[2], next, row.value};
      });
  --depth_;
  if (depth_ > 0) return row.with(results[3]);
  if (random_.one_in(2)) output({results[0]});
  output(first.with(results[1 + random_.below(2)]));
  return random_.one_in(3) ? first.with(results[1]) : row.with(results[3]);
}

}  // namespace mlpk::testing
