// Inputs with more rows than one call takes, run as several calls whose outputs are joined.
//
// A model does not say which axis is its batch. The first is taken to be, and where a call holds several rows
// that is put to the test: one row is run again without the others, and must give the same result.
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

class Turns {
 public:
  // Each input fits its port but for the number of rows, or has a further first axis that counts calls. State
  // passes from one turn to the next unless `resets` is set.
  Turns(const manifest::Function& function, Tensors inputs, bool resets);

  int64_t count() const { return rows_ == 0 ? 1 : (rows_ + batch_ - 1) / batch_; }
  Tensors inputs(int64_t turn) const;
  Tensors run(const Callee& callee) const;

 private:
  void find_rows();
  void find_row_axes();
  std::optional<int> axis_of_rows(const manifest::Port& port) const;
  bool keeps_state() const { return !function_.states.empty() && !resets_; }
  Tensors with_rows(Extents rows, int64_t filler) const;
  Tensors run_alone(const Callee& callee) const;
  void check_rows_are_apart(const Tensors& alone, const Tensors& first) const;
  Tensor joined_output(size_t index, const std::vector<Tensors>& results) const;
  [[noreturn]] void refuse(const std::string& reason) const;

  const manifest::Function& function_;
  Tensors inputs_;
  bool resets_;
  int64_t rows_ = 0;  // 0 where the inputs are one call as they are
  int64_t batch_ = 1;
  int64_t least_batch_ = 1;
  size_t leader_ = 0;                     // the first input that has those rows
  std::optional<std::string> dimension_;  // that counts them, if it is free
  std::vector<std::optional<int>> axes_;  // of each input's rows; none where every turn gets all of it
};

}  // namespace mlpk::cli
