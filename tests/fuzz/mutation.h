// What the mutators for models share. Most changes of single bytes only damage a file's encoding, so these
// change its numbers and its parts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace mlpk::fuzz {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  size_t below(size_t count) { return engine_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  // Near `old`, small, or next to a power of two that a type of `bits` holds.
  int64_t integer(int64_t old, int bits) {
    const auto near = [&](uint64_t value) { return static_cast<int64_t>(value + below(3) - 1); };
    if (one_in(5)) return near(old);
    if (!one_in(3)) return static_cast<int64_t>(below(one_in(4) ? 32 : 9)) - 3;
    const uint64_t power = uint64_t{1} << (one_in(2) ? bits - 1 - below(2) : below(bits));
    return near(one_in(3) ? -power : power);
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kValues = {0.0F,
                                    0.5F,
                                    1.0F,
                                    3.0F,
                                    1e-6F,
                                    1e6F,
                                    1e19F,
                                    Limits::denorm_min(),
                                    Limits::max(),
                                    Limits::infinity(),
                                    Limits::quiet_NaN()};
    return kValues[below(kValues.size())] * (one_in(4) ? -1.0F : 1.0F);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace mlpk::fuzz
