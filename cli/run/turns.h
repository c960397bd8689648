// Inputs with more rows than one call takes, run as several calls whose outputs are joined.
//
// That is right only along an axis whose rows are independent, which the build has recorded as `row_axis`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/manifest.h"
#include "formats/tensor.h"

namespace mlpk::cli {

using Tensors = std::vector<Tensor>;

// A function on this machine or on a device.
struct Callee {
  std::function<Tensors(const Tensors& inputs)> call;
  std::function<void()> reset;
};

struct TurnOptions {
  bool resets = false;       // the state before each call, which otherwise passes from one to the next
  bool splits_rows = false;  // along the first axis, whatever is recorded
  bool has_windows = false;  // the rows are cut from a recording, one for each call
};

class Turns {
 public:
  // Each input fits its port but for the number of rows, or has a further first axis that counts calls.
  Turns(const manifest::Function& function, Tensors inputs, TurnOptions options);

  int64_t count() const { return rows_ == 0 ? 1 : (rows_ + batch_ - 1) / batch_; }
  Tensors inputs(int64_t turn) const;
  Tensors run(const Callee& callee) const;

 private:
  void find_rows();
  void find_row_axes();
  std::optional<int> axis_of_rows(const manifest::Port& port) const;
  std::optional<int> axis_by_shape(const manifest::Port& port) const;
  bool keeps_state() const { return !function_.states.empty() && !options_.resets; }
  Tensor joined_output(size_t index, const std::vector<Tensors>& results) const;
  [[noreturn]] void refuse(const std::string& reason, std::string_view way_out = "") const;

  const manifest::Function& function_;
  Tensors inputs_;
  TurnOptions options_;
  int64_t rows_ = 0;  // 0 where the inputs are one call as they are
  int64_t batch_ = 1;
  int64_t least_batch_ = 1;
  size_t leader_ = 0;                     // the first input that has those rows
  bool is_recorded_ = false;              // whether they are on its row_axis
  std::optional<std::string> dimension_;  // that counts them, if it is free
  std::vector<std::optional<int>> axes_;  // of each input's rows; none where every turn gets all of it
};

}  // namespace mlpk::cli
