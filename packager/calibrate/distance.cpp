#include "packager/calibrate/distance.h"

#include <cmath>

namespace mlpk::calibrate {
namespace {

double share(double part, double whole) { return part == 0 ? 0 : std::sqrt(part / whole); }

}  // namespace

// Another number of elements counts as all wrong.
void Distance::add(std::span<const float> found, std::span<const float> expected, int64_t classes) {
  constexpr float kMasked = 1e30F;
  const bool is_alike = found.size() == expected.size();
  Sums& sums = samples_.emplace_back();
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!(std::fabs(expected[i]) < kMasked)) continue;
    const double difference = double{expected[i]} - (is_alike ? found[i] : 0);
    sums.differences += std::isnan(difference) ? HUGE_VAL : difference * difference;
    sums.squares += double{expected[i]} * expected[i];
    ++elements_;
  }
  for (int64_t first = 0; classes > 1 && first + classes <= std::ssize(expected); first += classes, ++rows_) {
    const auto best = [&](std::span<const float> all) {
      return std::ranges::max_element(all.subspan(first, classes)) - all.begin();
    };
    if (is_alike && best(found) == best(expected)) ++agreeing_;
  }
}

void Distance::merge(const Distance& other) {
  samples_.resize(other.samples_.size());
  for (size_t i = 0; i < samples_.size(); ++i) {
    samples_[i].differences += other.samples_[i].differences;
    samples_[i].squares += other.samples_[i].squares;
  }
  elements_ += other.elements_;
}

Distance::Sums Distance::total() const {
  Sums all;
  for (const Sums& sample : samples_)
    all = {all.differences + sample.differences, all.squares + sample.squares};
  return all;
}

double Distance::error() const { return share(total().differences, total().squares); }

double Distance::bound() const {
  const auto [differences, squares] = total();
  const auto count = static_cast<double>(samples_.size());
  if (count < 2 || differences == 0 || !std::isfinite(error())) return error();
  double spread = 0;
  for (const Sums& sample : samples_) {
    const double deviation = sample.differences - differences / squares * sample.squares;
    spread += deviation * deviation;
  }
  return share(differences + 2 * std::sqrt(spread * count / (count - 1)), squares);
}

std::optional<double> Distance::agreement() const {
  return rows_ == 0 ? std::nullopt
                    : std::optional(static_cast<double>(agreeing_) / static_cast<double>(rows_));
}

double Distance::mean_square() const {
  return elements_ == 0 ? 0 : total().squares / static_cast<double>(elements_);
}

std::vector<Verdict> verdicts(const std::vector<Output>& outputs, const std::vector<Distance>& distances) {
  constexpr double kFarSmaller = 1.0 / (16 * 16);
  std::vector<Verdict> all;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].whole) continue;
    all.push_back({outputs[i].name, distances[i]});
    Distance small;
    for (size_t part = 0; part < outputs.size(); ++part) {
      if (outputs[part].whole == i &&
          distances[part].mean_square() < kFarSmaller * distances[i].mean_square())
        small.merge(distances[part]);
    }
    if (small.mean_square() > 0) all.push_back({"the small parts of " + outputs[i].name, small});
  }
  return all;
}

}  // namespace mlpk::calibrate
