#include "formats/base/allowance.h"

namespace mlpk {

Allowance::Allowance(const Proportion& limit, int64_t size, std::string_view work)
    : limit_(limit), work_(work), total_(static_cast<double>(limit.base)) {
  grow(size);
}

void Allowance::grow(int64_t size) {
  total_ += static_cast<double>(limit_.factor) * static_cast<double>(size);
}

void Allowance::require(double amount) const {
  if (covers(amount)) return;
  throw OverLimit(
      fmt::format("{} takes more than {:.0f} {}, which is the limit for its size (docs/limits.md)", work_,
                  total_, limit_.unit));
}

void Allowance::spend(double amount) {
  require(amount);
  spent_ += amount;
}

}  // namespace mlpk
