#include "packager/kernels/kernel.h"

#include <algorithm>
#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "packager/kernels/expression.h"

namespace mlpk::kernels {

using Form = kir::Type::Form;

Dim Strided::offset(const Index& index) const {
  MLPK_ASSERT(index.size() == strides.size());
  Dim sum = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) sum = sum + index[axis] * strides[axis];
  return sum;
}

Index unflatten(const Dim& position, std::span<const Dim> shape) {
  Index index(shape.size(), 0);
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1) ++first;
  Dim rest = position;
  for (size_t axis = shape.size(); axis > first + 1; --axis) {
    const Dim outer = floor_div(rest, shape[axis - 1]);
    index[axis - 1] = rest - outer * shape[axis - 1];
    rest = outer;
  }
  if (first < shape.size()) index[first] = rest;
  return index;
}

Dim flatten(std::span<const Dim> index, std::span<const Dim> shape) {
  Dim position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

Index extended(Index index, const Index& more) {
  index.insert(index.end(), more.begin(), more.end());
  return index;
}

Kernel::Kernel(const plan::Call& call, std::span<const ir::Symbol> symbols, const Settings& settings,
               std::vector<Argument>& arguments)
    : call_(call), settings_(settings), arguments_(arguments), code_(symbols) {
  for (const ir::Symbol& symbol : symbols) parameters_[symbol.id] = {Parameter::Kind::Size, symbol.id};
  status_ = code_.variable("status", kir::named(DType::I32, "MLPK_OK"));
}

bool Kernel::has_vectors(DType dtype) const {
  if (dtype == DType::F32 || dtype == DType::Bool) return true;
  return !is_small() &&
         (is_signed(dtype) || (byte_size(dtype) == 2) || (is_unsigned(dtype) && byte_size(dtype) == 1));
}

Expr Kernel::element(ir::Value value, const Index& index) { return Evaluator(*this).scalar(value, index); }

Expr Kernel::vector(ir::Value value, const Index& index, const Lanes& lanes) {
  return Evaluator(*this, lanes).vector(value, index);
}

Lanes Kernel::lanes(const Dim& first, const Dim& count, const Dim& extent) {
  return {code_.index("at", first, 0, extent.upper() - 1), code_.index("count", count)};
}

Expr Kernel::argument(const std::string& hint, Form form, Argument wanted,
                      const std::function<Tensor()>& make) {
  const auto is_wanted = [&](const Argument& one) {
    return one.name == wanted.name && one.view == wanted.view;
  };
  const auto position = static_cast<int>(std::ranges::find_if(arguments_, is_wanted) - arguments_.begin());
  if (position == std::ssize(arguments_)) {
    if (make) {
      wanted.data = make();
      wanted.dtype = wanted.data.dtype();
    }
    arguments_.push_back(std::move(wanted));
  }
  Expr& pointer = pointers_[position];
  if (!pointer) {
    pointer = code_.parameter(hint, {arguments_[position].dtype, form});
    parameters_[pointer->variable] = {Parameter::Kind::Argument, position};
  }
  return pointer;
}

Dim Kernel::range_parameter(const char* name, Parameter::Kind kind, int64_t most) {
  const Dim bound = code_.index_parameter(name, 0, std::max<int64_t>(most, 1));
  parameters_[bound.symbols().front().id] = {kind};
  return bound;
}

Strided Kernel::memory(ir::Value value) {
  if (const auto found = provided_.find(value); found != provided_.end()) return found->second;
  const plan::View& view = call_.memory.at(value);
  return {argument("in", Form::ConstPointer, {value.dtype(), {view.buffer, view.offset}}), view.strides};
}

Strided Kernel::result(int position) {
  const plan::View& view = call_.destinations[position];
  const Expr pointer =
      argument("out", Form::Pointer, {call_.results[position].dtype(), {view.buffer, view.offset}});
  return {pointer, view.strides};
}

void Kernel::finish(const Index& index, const Expr& value) { Evaluator(*this).store(index, value); }

void Kernel::finish(const Index& index, const Lanes& lanes, const Expr& value) {
  Evaluator(*this, lanes).store(index, value);
}

Dim Kernel::checked_index(const Expr& value, const Dim& size) {
  const Expr given = code_.let("given", kir::cast(DType::I64, value));
  const Expr index = code_.variable("index", select(less(given, Dim(0)), given + Expr(size), given));
  code_.when(either(less(index, Dim(0)), less_equal(size, index)), [&] {
    code_.assign(status_, kir::named(DType::I32, "MLPK_ERROR_INDEX"));
    code_.assign(index, Dim(0));
  });
  return code_.index("checked", index, 0, size.upper() - 1);
}

Expr Kernel::constant(const std::string& name, const std::function<Tensor()>& make) {
  return argument(name, Form::ConstPointer, {.name = name}, make);
}

Expr Kernel::constant(const std::string& name, ir::Value source, const Derive& derive) {
  const Argument wanted{.name = name, .derive = derive, .source = source};
  return argument(name, Form::ConstPointer, wanted, [&] { return derived_data(wanted); });
}

Expr Kernel::zeros(DType dtype, int64_t count) {
  require_room(count * byte_size(dtype));
  return constant("zeros", {}, [=](const Tensor& /*none*/) { return Tensor::zeros(dtype, {count}); });
}

void Kernel::require_room(int64_t bytes) const {
  weights_allowance(settings_.choices.model_bytes).require(static_cast<double>(bytes));
}

Expr Kernel::scratch(const std::string& name, DType dtype, const Dim& count) {
  Expr pointer = code_.parameter(name, {dtype, Form::Pointer});
  parameters_[pointer->variable] = {Parameter::Kind::Scratch, result_.scratch_bytes};
  result_.scratch_bytes += round_up(checked_mul(count.upper(), byte_size(dtype)), settings_.target.alignment);
  return pointer;
}

bool Kernel::worth_sharing(const Dim& work) {
  constexpr int64_t kLeastWork = 400'000;  // MLPK_SHARED_WORK, which the prelude applies to the actual sizes
  return work.upper() >= kLeastWork;
}

void Kernel::tasks(const Dim& count, const Dim& work, const kir::Builder::LoopBody& body) {
  MLPK_ASSERT(!result_.shared);
  result_.work = work;
  MLPK_ASSERT(!is_stage() || lines_);
  result_.shared = worth_sharing(work) && !is_stage() && !call_.overlaps;
  if (!result_.shared) {
    code_.loop("task", count, body);
    return;
  }
  const auto bound = [&](const char* name, Parameter::Kind kind) {
    return code_.index("task_bound", floor_div(range_parameter(name, kind, kWorkParts) * count, kWorkParts));
  };
  const Dim begin = bound("begin", Parameter::Kind::Begin);
  const Dim end = bound("end", Parameter::Kind::End);
  code_.loop("task", begin, end, 1, body);
}

void Kernel::tasks(std::span<const Dim> shape, const Dim& work,
                   const std::function<void(const Index&)>& body) {
  // Enough leading axes to share out; the rest are plain loops, which need no division.
  constexpr int64_t kEnoughTasks = 32;
  size_t leading = 0;
  while (!is_stage() && worth_sharing(work) && leading < shape.size() &&
         ir::product(shape.first(leading)).lower() < kEnoughTasks)
    ++leading;
  Lines range = {0, ir::product(shape.first(leading))};
  if (is_stage() && !lines_) {
    leading = call_.line_axis + 1;
    MLPK_ASSERT(leading <= shape.size() &&
                std::ranges::equal(shape.first(leading), std::span(call_.results[0].shape()).first(leading)));
    range = lines();
  }
  tasks(range.count, work, [&](const Dim& task) {
    const Index index = coordinates(range.first + task, shape.first(leading));
    code_.loops(shape.subspan(leading), [&](const Index& rest) { body(extended(index, rest)); });
  });
}

Index Kernel::coordinates(const Dim& position, std::span<const Dim> shape, const std::string& name) {
  Index index = unflatten(position, shape);
  for (size_t i = 0; i < index.size(); ++i) index[i] = code_.index(name, index[i], 0, shape[i].upper() - 1);
  return index;
}

Kernel::Lines Kernel::lines() {
  if (lines_) return *lines_;
  const int64_t all = ir::product(std::span(call_.results[0].shape()).first(call_.line_axis + 1)).upper();
  const Dim begin = range_parameter("first_line", Parameter::Kind::Begin, all - 1);
  const Dim end = range_parameter("end_line", Parameter::Kind::End, all);
  return lines_.emplace(Lines{begin, code_.index("lines", end - begin, 1, call_.most_lines)});
}

Kernel::Lines Kernel::positions(int axes) {
  const auto shape = std::span(anchor().types[0].shape).first(axes);
  if (!is_stage()) return {0, ir::product(shape)};
  const Dim each = ir::product(shape.subspan(call_.line_axis + 1));
  return {lines().first * each, lines().count * each};
}

Kernel::Result Kernel::done() {
  result_.function = code_.finish(status_);
  result_.function.aliased = call_.overlaps;
  result_.function.has_narrow_counters = is_small();
  for (const int variable : result_.function.parameters)
    result_.parameters.push_back(parameters_.at(variable));
  return std::move(result_);
}

}  // namespace mlpk::kernels
