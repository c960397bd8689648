// Limits that grow with the size of the input, so that a small file cannot ask for much.
#pragma once

#include <cstdint>
#include <string_view>

#include "formats/base/error.h"

namespace mlpk {

// `base`, and `factor` more for each unit of the input's size.
struct Proportion {
  int64_t base = 0;
  int64_t factor = 0;
  std::string_view unit;  // for messages: "bytes"
};

// Ends all the work on an input, where another Error may concern only one part of it.
class OverLimit : public Error {
 public:
  using Error::Error;
};

// What is left of a Proportion. Amounts are doubles, so that no product of sizes overflows.
class Allowance {
 public:
  // `work` is a literal, and the subject of a refusal: "importing it".
  Allowance(const Proportion& limit, int64_t size, std::string_view work);

  // For more of the input.
  void grow(int64_t size);

  bool covers(double amount) const { return spent_ + amount <= total_; }

  // These throw OverLimit unless the amount is covered.
  void require(double amount) const;
  void spend(double amount);

 private:
  Proportion limit_;
  std::string_view work_;
  double total_;
  double spent_ = 0;
};

}  // namespace mlpk
