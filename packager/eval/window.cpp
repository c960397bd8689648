// The geometry that convolution and pooling share.
#include <algorithm>
#include <array>

#include "formats/base/checked.h"
#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {

void for_each_tap(const ir::Window& window, const Extents& taps, const Call& call,
                  const std::function<void(int64_t tap, int64_t input, int64_t output)>& visit) {
  const Extents input(call.inputs[0].shape().begin(), call.inputs[0].shape().end() - 1);
  const Extents output(call.shape.begin(), call.shape.end() - 1);
  const Extents before = call.evaluate(window.before);
  const int64_t tap_count = element_count(taps);

  for (int64_t tap = 0; tap < tap_count; ++tap) {
    // The outputs for which this tap falls inside the input form a box.
    Extents box = output;
    View from = dense_view(input);
    View to = dense_view(output);
    int64_t rest = tap;
    for (size_t spatial = taps.size(); spatial-- > 0; rest /= taps[spatial]) {
      const size_t axis = spatial + 1;
      const int64_t stride = window.strides[spatial];
      const int64_t shift = rest % taps[spatial] * window.dilations[spatial] - before[spatial];
      const int64_t first = std::max<int64_t>(ceil_div(-shift, stride), 0);
      const int64_t end = std::min(ceil_div(input[axis] - shift, stride), output[axis]);
      box[axis] = std::max<int64_t>(end - first, 0);
      if (box[axis] == 0) break;
      from.offset += (first * stride + shift) * from.strides[axis];
      from.strides[axis] *= box[axis] == 1 ? 0 : stride;
      to.offset += first * to.strides[axis];
    }
    for_each_run(box, std::array{from, to}, [&](std::span<const Run> runs, int64_t count) {
      for (int64_t i = 0; i < count; ++i) visit(tap, runs[0][i], runs[1][i]);
    });
  }
}

}  // namespace mlpk::eval
