#include "packager/import/tflite/windows.h"

namespace mlpk::import::lite {

ops::WindowSpec window_options(const Context& c, Ints taps) {
  ops::WindowSpec spec = {std::move(taps),
                          {c.positive_option("stride_h", "stride"), c.positive_option("stride_w", "stride")},
                          {1, 1}};
  set_padding(spec, c.options().choice("padding"));
  return spec;
}

void set_padding(ops::WindowSpec& spec, int padding) {
  if (padding != 0 && padding != 1) fail("its padding is {}; expected SAME or VALID", padding);
  spec.padding = padding == 0 ? ops::Padding::SameUpper : ops::Padding::Explicit;
  spec.before = spec.after = Ints(spec.taps.size(), 0);
}

}  // namespace mlpk::import::lite
