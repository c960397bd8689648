// Inputs with more rows than one call takes, run as several calls whose outputs are joined.
//
// That is right only along an axis whose rows are independent, which the build has recorded as `row_axis`.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/base/text.h"
#include "formats/package/manifest.h"
#include "formats/tensor/tensor.h"

namespace mlpk::feed {

using Tensors = std::vector<Tensor>;

// Makes these rows, along the first axis, of an input that is too large to make whole.
using Cut = std::function<Tensor(std::span<const int64_t> rows)>;

// A function on this machine or on a device.
struct Callee {
  std::function<Tensors(const Tensors& inputs)> call;
  std::function<void()> reset;
};

struct BatchOptions {
  bool resets = false;       // the state before each call, which otherwise passes from one to the next
  bool splits_rows = false;  // along the first axis, whatever is recorded
  bool has_windows = false;  // the rows are cut from a recording, one for each call
  Notes note = [](const std::string&) {};
};

class Batches {
 public:
  // Each input fits its port but for the number of rows, or has a further first axis that counts calls. One
  // that has a cut, by its position, has a type and a shape but no elements.
  Batches(const manifest::Function& function, Tensors inputs, BatchOptions options,
          std::map<size_t, Cut> cuts = {});

  int64_t count() const { return rows_ == 0 ? 1 : (rows_ + batch_ - 1) / batch_; }
  Tensors inputs(int64_t batch) const;
  Tensors run(const Callee& callee) const;

  // Whether these inputs, and no others, have rows, and the results of further rows would follow these along
  // every output's first axis.
  bool can_continue(const std::vector<bool>& with_rows) const;

  // What has been done with so many rows, for a note.
  std::string summary(int64_t rows) const;
  int64_t rows() const { return rows_; }  // 0 if the inputs are one call as they are

 private:
  void find_rows();
  void find_row_axes();
  std::optional<int> axis_of_rows(const manifest::Port& port) const;
  std::optional<int> axis_by_shape(const manifest::Port& port) const;
  bool keeps_state() const { return !function_.states.empty() && !options_.resets; }
  void check_rows();
  [[noreturn]] void refuse(const std::string& reason, std::string_view way_out = "") const;

  const manifest::Function& function_;
  Tensors inputs_;
  BatchOptions options_;
  std::map<size_t, Cut> cuts_;
  int64_t rows_ = 0;  // 0 where the inputs are one call as they are
  int64_t batch_ = 1;
  int64_t least_batch_ = 1;
  size_t leader_ = 0;                     // the first input that has those rows
  bool is_recorded_ = false;              // whether they are on its row_axis
  std::optional<std::string> dimension_;  // that counts them, if it is free
  std::vector<std::optional<int>> axes_;  // of each input's rows; none where every batch gets all of it
};

}  // namespace mlpk::feed
