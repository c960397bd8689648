// The Signal operators that turn a spectrum's energies into the features of a speech model, in fixed point.
#include <cmath>

#include "packager/import/tflite/micro_signal.h"

namespace mlpk::import::lite {
namespace {

Value wide(Builder& b, Value x) { return b.cast(x, DType::U64); }

double option(const Settings& settings, const char* key, int64_t most = UINT32_MAX) {
  return static_cast<double>(settings.within(key, 0, most));
}

// The bins between two channels' peaks go to the upper one by their weights, and to the lower by their
// unweights.
void filter_bank(Context& c) {
  Builder& b = c.builder();
  const Value x = b.flatten(signal_input(c, 0, {DType::U32}));
  const int64_t channels = Settings(c.node()).count("num_channels");
  for (int i = 1; i <= 5; ++i) c.translation().budget.spend_on_bytes(c.constant(i).size() * sizeof(int64_t));
  const std::array<Ints, 2> factors = {c.constant(1).to_ints(), c.constant(2).to_ints()};
  const std::array<Ints, 3> spans = {c.constant(3).to_ints(), c.constant(4).to_ints(),
                                     c.constant(5).to_ints()};
  if (std::ranges::any_of(spans, [&](const Ints& list) { return std::ssize(list) <= channels; }))
    fail("its starts and widths must have {} elements", channels + 1);
  std::vector<double> bins, owners, weights;
  for (int64_t span = 0; span <= channels; ++span) {
    const int64_t bin = spans[0][span];
    const int64_t first = spans[1][span];
    const int64_t width = spans[2][span];
    if (width > 0 && (std::min(bin, first) < 0 || bin + width > x.dim(0).lower() ||
                      std::cmp_greater(first + width, std::min(factors[0].size(), factors[1].size()))))
      fail("its channel {} lies outside the spectrum or the weights", span);
    c.translation().budget.spend_on_bytes(std::max<int64_t>(width, 0) * 6 * sizeof(double));
    for (int64_t i = 0; i < 2 * width; ++i) {
      const int64_t owner = span - 1 + i % 2;
      const int64_t weight = factors[i % 2][first + i / 2];
      if (owner < 0 || owner == channels || weight == 0) continue;
      const int64_t own_bin = bin + i / 2;
      bins.push_back(static_cast<double>(own_bin));
      owners.push_back(static_cast<double>(owner));
      weights.push_back(static_cast<double>(weight));
    }
  }
  const auto table = [&](DType dtype, const std::vector<double>& list) {
    return b.constant(Tensor::from_doubles(dtype, {std::ssize(list)}, list));
  };
  const Value terms =
      b.mul(wide(b, b.take(x, table(DType::I32, bins), 0)), wide(b, table(DType::I16, weights)));
  c.output(b.scatter(b.full(DType::U64, {channels}, 0), {ir::kIndexed}, {table(DType::I32, owners)}, terms,
                     ir::Reduction::Sum));
}

// To the nearest integer, but a root never has more than half its square's 32 or 64 bits. After one of
// Newton's steps, a float's root is at most 1 too large.
void square_root(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::U64});
  const Value guess = b.max(wide(b, b.unary(Fn::Sqrt, b.cast(x, DType::F32))), 1.0);
  const Value near = b.min(shifted_right(b, b.add(guess, b.div(x, guess)), 1.0), UINT32_MAX);
  const Value below = b.sub(near, wide(b, b.gt(b.mul(near, near), x)));
  const Value most = b.select(b.gt(x, UINT32_MAX), b.scalar(DType::U64, UINT32_MAX), UINT16_MAX);
  const Value root = b.min(b.add(below, wide(b, b.gt(b.sub(x, b.mul(below, below)), below))), most);
  c.output(shifted_right(b, b.cast(root, DType::U32), b.cast(b.reshape(c.input(1), {}), DType::U32)));
}

// The noise is a running mean of each channel, at one speed for the even channels and another for the odd.
void spectral_subtraction(Context& c) {
  Builder& b = c.builder();
  const Settings settings(c.node());
  const Value x = b.reshape(signal_input(c, 0, {DType::U32}), {settings.count("num_channels")});
  const double extra_bits = option(settings, "smoothing_bits", 31);
  const auto scaled_down = [&](Value product) {
    return b.cast(shifted_right(b, product, option(settings, "spectral_subtraction_bits", 63)), DType::U32);
  };
  const Value is_even = b.eq(b.apply(Fn::And, {b.iota(x.dim(0)), 1.0}), 0.0);
  const auto share = [&](Value value, const std::string& key) {
    const Value factor = b.select(is_even, b.scalar(DType::U32, option(settings, key.c_str())),
                                  option(settings, ("alternate_" + key).c_str()));
    return b.mul(wide(b, value), wide(b, factor));
  };
  const Value signal = shifted_left(b, x, extra_bits);
  c.remember(x.type(), [&](Value before) {
    const Value fresh = share(signal, "smoothing");
    const Value mean = scaled_down(b.add(fresh, share(before, "one_minus_smoothing")));
    const Value noise = b.min(mean, signal);
    const Value least = scaled_down(b.mul(wide(b, x), option(settings, "min_signal_remaining")));
    c.output(b.max(shifted_right(b, b.sub(signal, noise), extra_bits), least));
    const Value next = settings.number("clamping") != 0 ? noise : mean;
    c.output(next, 1);
    return next;
  });
}

// Of u32 that is not 0: the first `bits` after the highest that is set.
Value leading_fraction(Builder& b, Value x, Value length, int bits) {
  return b.cast(shifted_right(b, shifted_left(b, x, b.sub(33.0, length)), 32.0 - bits), DType::I32);
}

// The gain is a quadratic in the noise for each of its bit lengths, from a table. The result is a quarter of
// the square of signal times gain up to 2, and that product less 1 from there.
void gain_control(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::U32});
  const Value noise = b.reshape(signal_input(c, 1, {DType::U32}), x.shape());
  const Value table = b.flatten(signal_input(c, 2, {DType::I16}));
  const auto entry = [&](Value position) {
    return b.cast(b.take(table, b.cast(position, DType::I32), 0), DType::I32);
  };
  const Value length = b.max(bit_length(b, noise), 2.0);
  const auto term = [&](int power) { return entry(b.sub(b.mul(length, 4.0), 6.0 - power)); };
  const Value fraction = leading_fraction(b, noise, length, 10);
  const Value curve = shifted_right(b, b.mul(term(2), fraction), 5.0);
  const Value slope = b.add(curve, shifted_left(b, term(1), 5.0));
  const Value rise = shifted_right(b, b.add(b.mul(slope, fraction), 1 << 14), 15.0);
  const Value between = b.add(rise, term(0));
  const Value gain =
      b.cast(b.cast(b.select(b.le(noise, 2.0), entry(b.min(noise, 2.0)), between), DType::I16), DType::U32);
  const Value product = b.mul(wide(b, x), wide(b, gain));
  const Value ratio =
      b.cast(shifted_right(b, product, option(Settings(c.node()), "snr_shift", 63)), DType::U32);
  const Value small = shifted_right(b, b.mul(ratio, ratio), 20.0);
  const Value large = b.sub(shifted_right(b, ratio, 6.0), 64.0);
  c.output(b.select(b.lt(ratio, 1 << 13), small, large));
}

// log2 with 16 bits after the point is the bit length, the fraction, and a table of what that misses.
void logarithm(Context& c) {
  constexpr int kPieces = 128;
  constexpr double kOne = 1 << 16;
  Builder& b = c.builder();
  const Settings settings(c.node());
  std::vector<double> misses;
  for (int i = 0; i <= kPieces; ++i)
    misses.push_back(std::round(kOne * (std::log2(1 + 1.0 * i / kPieces) - 1.0 * i / kPieces)));
  const Value table = b.constant(Tensor::from_doubles(DType::I16, {kPieces + 1}, misses));
  const Value x =
      shifted_left(b, signal_input(c, 0, {DType::U32}), option(settings, "input_correction_bits", 31));
  const Value length = bit_length(b, x);
  const Value fraction = leading_fraction(b, x, length, 16);
  const Value piece = shifted_right(b, fraction, 9.0);
  const Value start = b.cast(b.take(table, piece, 0), DType::I32);
  const Value rise = b.sub(b.cast(b.take(table, b.add(piece, 1.0), 0), DType::I32), start);
  const Value within = shifted_right(b, b.mul(rise, b.apply(Fn::And, {fraction, 511.0})), 16.0);
  const Value whole = shifted_left(b, b.sub(length, 1.0), 16.0);
  const Value binary = b.add(whole, b.cast(b.add(b.add(fraction, start), within), DType::U32));
  const auto times = [&](Value value, double factor) {
    return shifted_right(b, b.add(b.mul(value, factor), kOne / 2), 16.0);
  };
  const Value natural = b.cast(times(wide(b, binary), std::round(kOne * std::log(2))), DType::U32);
  const Value scaled = b.min(times(natural, option(settings, "output_scale")), INT16_MAX);
  c.output(b.cast(b.select(b.gt(x, 1.0), scaled, 0.0), DType::I16));
}

}  // namespace

std::vector<Operator> filter_bank_operators() {
  return {
      Operator("SignalFilterBank", filter_bank).moves().known("all but the energies"),
      Operator("SignalFilterBankLog", logarithm).moves(),
      Operator("SignalFilterBankSpectralSubtraction", spectral_subtraction).moves(),
      Operator("SignalFilterBankSquareRoot", square_root).moves(),
      Operator("SignalPCAN", gain_control).moves(),
  };
}

}  // namespace mlpk::import::lite
