// The numbers that a site's 256 codes stand for.
//
// A kernel takes one scale, and a channel that is small beside the others would get few of the codes. But the
// layer that makes a channel can scale and shift it for nothing, and those that read it can undo that in
// their weights. This is equalisation, or smoothing. It costs the weights of small channels some of their own
// codes, so it goes as far as the two roundings together gain by it.
//
// Then the range is cut to where rounding the many and clipping the few lose the least.
#pragma once

#include "packager/calibrate/model.h"
#include "packager/calibrate/statistics.h"

namespace mlpk::calibrate {

// real = (code - zero) * step * factor + offset, for codes from 0 to 255.
struct Grid {
  float step = 1;
  int32_t zero = 0;
  Channels factors;  // one for each of the site's channels, as are the offsets
  Channels offsets;

  bool is_uniform() const { return (factors == 1).all() && (offsets == 0).all(); }
  Grid part(int64_t first, int64_t count) const;
  Grid widened(int64_t channels) const;  // with a factor for each, if it had one for all

  // To the nearest that it has.
  void round(Positions x) const;
};

// The grid that the values lie on already, if they do, as those of a picture's pixels do.
std::optional<Grid> lattice_of(const Site& site, const Moments& moments, const Excerpt& excerpt);

// A site's values once they are equalised, weighted by what each does to the readers.
class RangeSearch {
 public:
  // Factors are made from the moments of some of the samples, and judged by those of all. So the range has
  // room for how far new samples overshoot them.
  RangeSearch(const Model& model, const Site& site, const Moments& some, const Moments& all);

  static constexpr int64_t kBins = 2048;
  using Histogram = Eigen::Array<double, kBins + 1, 1>;
  void count(const Positions& x, Eigen::Ref<Histogram> histogram) const;

  // With nothing counted, it has room to spare.
  Grid best(const Histogram& histogram) const;

 private:
  Grid grid_;  // without its step and zero
  float low_ = 0;
  float high_ = 0;
  float ceiling_;
  Channels weights_;
};

}  // namespace mlpk::calibrate
