#include "packager/stream/clock.h"

#include <algorithm>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"

namespace mlpk::stream {
namespace {

constexpr int64_t kLongestPeriod = 1 << 16;

ir::Dim any_tick() { return ir::Dim(ir::Symbol{0, "tick", 0, int64_t{1} << 32}); }

}  // namespace

Clock::Clock(int64_t positions_per_tick)
    : table_{0}, gain_(positions_per_tick), formula_(any_tick() * gain_) {}

Clock::Clock(int64_t period, const std::function<int64_t(int64_t)>& value, ir::Dim formula)
    : formula_(std::move(formula)) {
  if (period > kLongestPeriod) fail("the strides up to it multiply to more than {}", kLongestPeriod);
  const auto repeats_after = [&](int64_t ticks) {
    for (int64_t tick = 1; period % ticks == 0 && tick < period; ++tick) {
      if (value(tick + ticks) - value(tick) != value(ticks) - value(0)) return false;
    }
    return period % ticks == 0;
  };
  for (table_ = {value(0)}; !repeats_after(this->period());) table_.push_back(value(this->period()));
  gain_ = value(this->period()) - value(0);
  if (this->period() == 1) formula_ = any_tick() * gain_ + table_[0];
}

int64_t Clock::at(int64_t tick) const {
  return checked_add(table_[tick % period()], checked_mul(tick / period(), gain_));
}

ir::Dim Clock::at(const ir::Dim& tick) const {
  return formula_.substitute([&](const ir::Symbol&) { return tick; });
}

std::pair<int64_t, int64_t> Clock::range() const {
  return {std::ranges::min(table_), std::ranges::max(table_)};
}

Clock Clock::operator+(int64_t positions) const {
  return {period(), [&](int64_t tick) { return checked_add(at(tick), positions); }, formula_ + positions};
}

Clock Clock::operator*(int64_t factor) const {
  return {period(), [&](int64_t tick) { return checked_mul(at(tick), factor); }, formula_ * factor};
}

Clock Clock::operator/(int64_t divisor) const {
  return {checked_mul(period(), divisor / std::gcd(gain_, divisor)),
          [&](int64_t tick) { return floor_div(at(tick), divisor); }, floor_div(formula_, divisor)};
}

Clock Clock::operator-(const Clock& other) const {
  return {std::lcm(period(), other.period()), [&](int64_t tick) { return at(tick) - other.at(tick); },
          formula_ - other.formula_};
}

Clock Clock::after(int64_t ticks) const {
  return {period(), [&](int64_t tick) { return at(tick + ticks); }, at(any_tick() + ticks)};
}

Clock slower(const Clock& a, const Clock& b) {
  const Clock lead = a - b;
  if (lead.gain() != 0) fail("its operands run at different rates");
  if (lead.range().first >= 0) return b;
  if (lead.range().second <= 0) return a;
  return {std::lcm(a.period(), b.period()), [&](int64_t tick) { return std::min(a.at(tick), b.at(tick)); },
          min(a.formula_, b.formula_)};
}

}  // namespace mlpk::stream
