// The outputs of a run. Those of a long table come in parts, and wait on disk.
#pragma once

#include <deque>
#include <functional>

#include "formats/base/spool.h"
#include "runtime/feed/batches.h"

namespace mlpk::feed {

class Results {
 public:
  // `beside` is a path on the disk to use.
  explicit Results(std::string beside) : beside_(std::move(beside)) {}

  // Later parts follow earlier ones along the first axis.
  void add(const Tensors& part);

  // The pages of a long output count as memory once they have been read. each_part() gives them up as it
  // goes.
  Tensors whole() const;
  void each_part(const std::function<void(const Tensors&)>& visit) const;

 private:
  void spill(const Tensors& part);
  Tensors rows(int64_t first, int64_t count) const;

  std::string beside_;
  Tensors first_;
  std::deque<Spool> spools_;  // by output, from the second part on
  int64_t rows_ = 0;          // in them
};

}  // namespace mlpk::feed
