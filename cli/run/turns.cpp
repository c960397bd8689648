#include "cli/run/turns.h"

#include <algorithm>
#include <numeric>

#include "cli/console.h"
#include "cli/run/shapes.h"
#include "formats/counted.h"
#include "formats/error.h"
#include "formats/suggest.h"
#include "formats/tensors/convert.h"
#include "formats/tensors/test_vector.h"

namespace mlpk::cli {
namespace {

using manifest::Port;

// Rows that share a dynamic quantisation affect each other a little.
constexpr manifest::Tolerance kApart = {.absolute = 1e-6, .relative = 0.02};

bool counts_calls(const Tensor& tensor, const Port& port) { return tensor.rank() > std::ssize(port.shape); }

}  // namespace

Turns::Turns(const manifest::Function& function, Tensors inputs, bool resets)
    : function_(function), inputs_(std::move(inputs)), resets_(resets), axes_(inputs_.size()) {
  find_rows();
  if (rows_ == 0) return;
  find_row_axes();
  for (const Port& port : function_.outputs) {
    if (batch_ > 1 && !axis_of_rows(port))
      refuse(fmt::format("the output {} is {}, which has no axis for them", quote(port.name),
                         printable(manifest::type_text(port))));
  }
  if (batch_ > 1 && keeps_state() && rows_ % batch_ != 0)
    refuse("the rows do not fill the last turn, and the function keeps state");
}

void Turns::refuse(const std::string& reason) const {
  const Port& port = function_.inputs[leader_];
  fail(
      "input {} of {} must be {}{}, but is {}\n  its rows cannot be run {} at a time: {}\n"
      "  give as many rows as it takes, or build for more with --shape or --dim",
      quote(port.name), printable(function_.name), printable(manifest::type_text(port)),
      dimension_ ? fmt::format(" with {} = {}..{}", printable(*dimension_), least_batch_, batch_) : "",
      describe(inputs_[leader_]), batch_, reason);
}

void Turns::find_rows() {
  for (size_t i = 0; i < inputs_.size() && rows_ == 0; ++i) {
    const Port& port = function_.inputs[i];
    // Empty rows take no room in a file, which could therefore ask for any number of turns.
    if (inputs_[i].rank() == 0 || (inputs_[i].size() == 0 && inputs_[i].shape()[0] > 0)) continue;
    const int64_t rows = inputs_[i].shape()[0];
    const bool is_stack = counts_calls(inputs_[i], port);
    const SizeRange range = is_stack ? SizeRange{1, 1} : range_of(function_, port, 0);
    // Too few rows for a free dimension is for the function to refuse.
    if (range.max == 0 || (rows <= range.max && (rows == range.max || !fixed_size(port, 0)))) continue;
    rows_ = rows;
    batch_ = range.max;
    least_batch_ = std::max<int64_t>(range.min, 1);
    leader_ = i;
    if (!is_stack && !fixed_size(port, 0)) dimension_ = std::get<std::string>(port.shape[0]);
  }
}

std::optional<int> Turns::axis_of_rows(const Port& port) const {
  if (port.shape.empty()) return std::nullopt;
  if (!dimension_) return fixed_size(port, 0) == batch_ ? std::optional(0) : std::nullopt;
  const manifest::Extent wanted = *dimension_;
  if (std::ranges::count(port.shape, wanted) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find(port.shape, wanted) - port.shape.begin());
}

void Turns::find_row_axes() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = function_.inputs[i];
    const Tensor& tensor = inputs_[i];
    const bool is_stack = counts_calls(tensor, port);
    if (is_stack && batch_ > 1) refuse(fmt::format("{} takes one at a time", quote(port.name)));
    axes_[i] = is_stack ? 0 : axis_of_rows(port);
    if (!axes_[i]) {
      if (i == leader_) refuse("their number is also the size of another axis");
      if (tensor.rank() > 0 && fixed_size(port, 0).value_or(tensor.shape()[0]) != tensor.shape()[0])
        refuse(fmt::format("{} is {}, and is given {}", quote(port.name),
                           printable(manifest::type_text(port)), describe(tensor)));
      continue;
    }
    const int64_t rows = tensor.shape()[*axes_[i]];
    if (rows == 1 && batch_ == 1) {
      note(fmt::format("{} has one row, which every turn gets", quote(port.name)));
      axes_[i].reset();
    } else if (rows != rows_) {
      fail("the input {} has {}, but {} has {}\n  give them the same number",
           quote(function_.inputs[leader_].name), counted(rows_, "row"), quote(port.name), rows);
    }
  }
}

// The batch is filled up with the row `filler`, or with zeros if that is negative.
Tensors Turns::with_rows(Extents rows, int64_t filler) const {
  if (std::ssize(rows) < least_batch_) rows.resize(least_batch_, filler);
  Tensors tensors = inputs_;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!axes_[i]) continue;
    tensors[i] = take(inputs_[i], *axes_[i], rows);
    if (counts_calls(inputs_[i], function_.inputs[i]))
      tensors[i] = tensors[i].reshaped({tensors[i].shape().begin() + 1, tensors[i].shape().end()});
  }
  return tensors;
}

Tensors Turns::inputs(int64_t turn) const {
  if (rows_ == 0) return inputs_;
  Extents rows(std::min(batch_, rows_ - turn * batch_));
  std::iota(rows.begin(), rows.end(), turn * batch_);
  return with_rows(rows, rows.back());
}

// The last row of the first turn, at the first place and beside zeros.
Tensors Turns::run_alone(const Callee& callee) const {
  Tensors alone = callee.call(with_rows({std::min(batch_, rows_) - 1}, -1));
  callee.reset();
  return alone;
}

void Turns::check_rows_are_apart(const Tensors& alone, const Tensors& first) const {
  const Extents last = {std::min(batch_, rows_) - 1};
  for (size_t i = 0; i < alone.size(); ++i) {
    const Port& port = function_.outputs[i];
    const int axis = axis_of_rows(port).value_or(0);
    if (find_difference(take(alone[i], axis, Extents{0}), take(first[i], axis, last), kApart))
      refuse(fmt::format("a row's {} depends on the other rows, so they are not a batch", quote(port.name)));
  }
}

// Where a call has one row, an output with no axis for it gets one.
Tensor Turns::joined_output(size_t index, const std::vector<Tensors>& results) const {
  const Port& port = function_.outputs[index];
  const std::optional<int> axis = axis_of_rows(port);
  Tensors parts;
  Extents common;
  for (const Tensors& result : results) {
    Extents shape = result[index].shape();
    if (!axis) shape.insert(shape.begin(), 1);
    parts.push_back(result[index].reshaped(shape));
    shape[axis.value_or(0)] = 0;
    if (parts.size() == 1) common = shape;
    if (shape != common) {
      refuse(fmt::format("the output {} is {} in one turn and {} in another", quote(port.name),
                         describe(results[0][index]), describe(result[index])));
    }
  }
  return concatenate(parts, axis.value_or(0), rows_);
}

Tensors Turns::run(const Callee& callee) const {
  if (rows_ == 0) return callee.call(inputs_);
  const Tensors alone = batch_ > 1 && !keeps_state() ? run_alone(callee) : Tensors{};
  std::vector<Tensors> results;
  for (int64_t turn = 0; turn < count(); ++turn) {
    if (resets_) callee.reset();
    results.push_back(callee.call(inputs(turn)));
    if (turn == 0) check_rows_are_apart(alone, results[0]);
  }
  Tensors outputs;
  for (size_t i = 0; i < function_.outputs.size(); ++i) outputs.push_back(joined_output(i, results));
  note(count() == 1
           ? fmt::format("the batch of {} is filled up with copies of the last row", batch_)
           : fmt::format("{} rows are run in {} turns of {}{}", rows_, count(), batch_,
                         keeps_state() ? ", and state passes from each to the next; --reset clears it" : ""));
  return outputs;
}

}  // namespace mlpk::cli
