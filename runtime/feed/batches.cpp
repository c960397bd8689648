#include "runtime/feed/batches.h"

#include <algorithm>
#include <numeric>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/tensor/convert.h"
#include "formats/tensor/on_disk.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using manifest::Port;

bool counts_calls(const Tensor& tensor, const Port& port) { return tensor.rank() > std::ssize(port.shape); }

}  // namespace

Batches::Batches(const manifest::Function& function, Tensors inputs, BatchOptions options,
                 std::map<size_t, Cut> cuts)
    : function_(function), inputs_(std::move(inputs)), options_(std::move(options)), axes_(inputs_.size()) {
  find_rows();
  if (rows_ > 0) check_rows();
  for (auto& [i, cut] : cuts) {
    if (axes_[i] == 0) {
      cuts_[i] = std::move(cut);
      continue;
    }
    Extents all(inputs_[i].shape()[0]);
    std::iota(all.begin(), all.end(), 0);
    inputs_[i] = cut(all);
  }
}

void Batches::check_rows() {
  // With state, a function is made to be given one piece after another.
  const bool are_calls =
      counts_calls(inputs_[leader_], function_.inputs[leader_]) || (options_.has_windows && batch_ == 1);
  if (!is_recorded_ && !are_calls && !keeps_state() && !options_.splits_rows) {
    refuse("the package does not record them as independent, so they may be one sequence",
           "; if they are independent, say so with --split-rows");
  }
  find_row_axes();
  for (const Port& port : function_.outputs) {
    if (batch_ > 1 && !axis_of_rows(port))
      refuse(fmt::format("the output {}, which has no axis for them", typed_name(port)));
  }
  if (batch_ > 1 && keeps_state() && rows_ % batch_ != 0)
    refuse("the rows do not fill the last batch, and the function keeps state");
}

void Batches::refuse(const std::string& reason, std::string_view way_out) const {
  const Port& port = function_.inputs[leader_];
  fail(
      "input {} of {} must be {}{}, but is {}\n  its rows cannot be run {} at a time: {}\n"
      "  give as many rows as it takes, or build for more with --shape or --dim{}",
      quote(port.name), printable(function_.name), printable(manifest::type_text(port)),
      dimension_ ? fmt::format(" with {} = {}..{}", printable(*dimension_), least_batch_, batch_) : "",
      describe(inputs_[leader_]), batch_, reason, way_out);
}

void Batches::find_rows() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = function_.inputs[i];
    const Tensor& tensor = inputs_[i];
    const bool is_stack = counts_calls(tensor, port);
    for (const int64_t axis : {int64_t{0}, is_stack ? 0 : port.row_axis.value_or(0)}) {
      // Empty rows take no room in a file, which could therefore ask for any number of batches.
      if (tensor.rank() == 0 || (tensor.size() == 0 && tensor.shape()[axis] > 0)) continue;
      const int64_t rows = tensor.shape()[axis];
      const SizeRange range = is_stack ? SizeRange{1, 1} : range_of(function_, port, axis);
      // Too few rows for a free dimension is for the function to refuse.
      if (range.max == 0 || (rows <= range.max && (rows == range.max || !fixed_size(port, axis)))) continue;
      rows_ = rows;
      batch_ = range.max;
      least_batch_ = std::max<int64_t>(range.min, 1);
      leader_ = i;
      is_recorded_ = !is_stack && port.row_axis == axis;
      if (!is_stack && !fixed_size(port, axis)) dimension_ = std::get<std::string>(port.shape[axis]);
      return;
    }
  }
}

std::optional<int> Batches::axis_of_rows(const Port& port) const {
  return is_recorded_ ? std::optional<int>(port.row_axis) : axis_by_shape(port);
}

std::optional<int> Batches::axis_by_shape(const Port& port) const {
  if (port.shape.empty()) return std::nullopt;
  if (!dimension_) return fixed_size(port, 0) == batch_ ? std::optional(0) : std::nullopt;
  const manifest::Extent wanted = *dimension_;
  if (std::ranges::count(port.shape, wanted) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find(port.shape, wanted) - port.shape.begin());
}

void Batches::find_row_axes() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = function_.inputs[i];
    const Tensor& tensor = inputs_[i];
    const bool is_stack = counts_calls(tensor, port);
    if (is_stack && batch_ > 1) refuse(fmt::format("{} takes one at a time", quote(port.name)));
    axes_[i] = is_stack ? 0 : axis_of_rows(port);
    if (!axes_[i]) {
      if (i == leader_) refuse("their number is also the size of another axis");
      if (tensor.rank() > 0 && fixed_size(port, 0).value_or(tensor.shape()[0]) != tensor.shape()[0])
        refuse(fmt::format("{}, and is given {}", typed_name(port), describe(tensor)));
      continue;
    }
    const int64_t rows = tensor.shape()[*axes_[i]];
    if (rows == 1 && batch_ == 1) {
      options_.note(fmt::format("{} has one row, which every batch gets", quote(port.name)));
      axes_[i].reset();
    } else if (rows != rows_) {
      fail("the input {} has {}, but {} has {}\n  give them the same number",
           quote(function_.inputs[leader_].name), counted(rows_, "row"), quote(port.name), rows);
    }
  }
}

// A batch is filled up with its last row.
Tensors Batches::inputs(int64_t batch) const {
  if (rows_ == 0) return inputs_;
  Extents rows(std::min(batch_, rows_ - batch * batch_));
  std::iota(rows.begin(), rows.end(), batch * batch_);
  rows.resize(std::max(std::ssize(rows), least_batch_), rows.back());
  Tensors tensors = inputs_;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!axes_[i]) continue;
    tensors[i] = cuts_.contains(i) ? cuts_.at(i)(rows) : take(inputs_[i], *axes_[i], rows);
    if (counts_calls(inputs_[i], function_.inputs[i]))
      tensors[i] = tensors[i].reshaped({tensors[i].shape().begin() + 1, tensors[i].shape().end()});
  }
  return tensors;
}

// Where a call has one row, an output with no axis for it gets one.
Tensors Batches::run(const Callee& callee) const {
  if (rows_ == 0) return callee.call(inputs_);
  std::vector<std::optional<int>> axes;
  std::vector<Joiner> joiners;
  for (const Port& port : function_.outputs) {
    axes.push_back(axis_of_rows(port) ? axis_of_rows(port) : axis_by_shape(port));
    joiners.emplace_back(axes.back().value_or(0), rows_);
  }
  Tensors first;
  for (int64_t batch = 0; batch < count(); ++batch) {
    if (options_.resets) callee.reset();
    const Tensors results = callee.call(inputs(batch));
    if (batch == 0) first = results;
    for (size_t i = 0; i < joiners.size(); ++i) {
      Extents shape = results[i].shape();
      Extents expected = first[i].shape();
      if (const std::optional<int> axis = axes[i]) expected[*axis] = shape[*axis];
      if (shape != expected) {
        refuse(fmt::format("the output {} is {} in one batch and {} in another",
                           quote(function_.outputs[i].name), describe(first[i]), describe(results[i])));
      }
      if (!axes[i]) shape.insert(shape.begin(), 1);
      joiners[i].add(results[i].reshaped(shape));
    }
  }
  Tensors outputs;
  for (Joiner& joiner : joiners) outputs.push_back(joiner.finish());
  return outputs;
}

bool Batches::can_continue(const std::vector<bool>& with_rows) const {
  const auto is_given = [](std::optional<int> axis, bool has_rows) { return has_rows ? axis == 0 : !axis; };
  const auto is_by_rows = [&](const Port& port) {
    return axis_of_rows(port).value_or(axis_by_shape(port).value_or(0)) == 0;
  };
  return rows_ > 0 && std::ranges::equal(axes_, with_rows, is_given) &&
         std::ranges::all_of(function_.outputs, is_by_rows);
}

std::string Batches::summary(int64_t rows) const {
  if (rows <= batch_) return fmt::format("the batch of {} is filled up with copies of the last row", batch_);
  return fmt::format("{} rows are run in {} batches of {}{}", rows, (rows + batch_ - 1) / batch_, batch_,
                     keeps_state() ? ", and state passes from each to the next; --reset clears it" : "");
}

}  // namespace mlpk::feed
