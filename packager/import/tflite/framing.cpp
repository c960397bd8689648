// The Signal operators that cut a signal into frames, and join those again. Most keep state.
#include "formats/base/checked.h"
#include "packager/import/tflite/micro_signal.h"
#include "packager/import/tflite/quantized.h"
#include "packager/ops/movement.h"

namespace mlpk::import::lite {
namespace {

// `x` along its last axis, after the `count` positions before it.
Value after_history(const Context& c, Value x, int64_t count) {
  if (count == 0) return x;
  Builder& b = c.builder();
  ir::Type kept = x.type();
  kept.shape.back() = count;
  Value all;
  c.remember(kept,
             [&](Value history) { return b.slice(all = b.concat({history, x}, -1), -1, x.dim(-1), count); });
  return all;
}

void window(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::I16});
  const Value weights = b.reshape(signal_input(c, 1, {DType::I16}), {x.dim(-1)});
  const auto shift = static_cast<double>(Settings(c.node()).within("shift", 0, 31));
  c.output(saturate(b, shifted_right(b, b.mul(b.cast(x, DType::I32), b.cast(weights, DType::I32)), shift),
                    DType::I16));
}

void delay(Context& c) {
  const Value x = signal_input(c, 0, {DType::I16});
  c.output(c.builder().slice(
      after_history(c, x, Settings(c.node()).within("delay_length", 0, Settings::kMostCount)), -1, 0,
      x.dim(-1)));
}

// Without `prefill`, a frame waits for the step that completes it.
void framer(Context& c) {
  Builder& b = c.builder();
  const Settings settings(c.node());
  const Value x = signal_input(c, 0, {DType::I16});
  const int64_t size = settings.count("frame_size");
  const int64_t step = settings.within("frame_step", 1, size);
  const int64_t waits = settings.number("prefill") != 0 ? 0 : ceil_div(size, step) - 1;
  const Dim frames = floor_div(x.dim(-1), step);
  b.require_eq(frames * step, x.dim(-1), "whole steps and the input's length");
  const Value positions = b.add(b.mul(b.iota(frames, 0, 2), static_cast<double>(step)), b.iota(size));
  c.output(b.take(after_history(c, x, waits > 0 ? waits * step : size - step), positions, -1));
  c.remember({DType::I64, {}}, [&](Value seen) {
    c.output(b.ge(seen, static_cast<double>(waits)), 1);
    return b.min(b.add(seen, b.size(frames)), static_cast<double>(waits));
  });
}

// The first frame also stands for those before it.
void stacker(Context& c) {
  Builder& b = c.builder();
  const Settings settings(c.node());
  const int64_t channels = settings.count("num_channels");
  const int64_t right = settings.within("stacker_right_context", 0, Settings::kMostCount);
  const int64_t frames = settings.within("stacker_left_context", 0, Settings::kMostCount) + right + 1;
  const int64_t step = settings.within("stacker_step", 1, frames);
  const Value x = b.reshape(signal_input(c, 0, {DType::I16}), {1, channels});
  c.remember({DType::Bool, {}}, [&](Value started) {
    c.remember({DType::I16, {frames, channels}}, [&](Value before) {
      const Value all = b.concat({b.select(started, b.slice(before, 0, 1, frames - 1), x), x}, 0);
      c.output(b.flatten(all));
      return all;
    });
    return b.scalar(DType::Bool, 1);
  });
  c.remember({DType::I64, {}}, [&](Value ahead) {
    const Value is_full = b.ge(ahead, static_cast<double>(right));
    c.output(is_full, 1);
    return b.add(b.select(is_full, b.sub(ahead, static_cast<double>(step)), ahead), 1.0);
  });
}

// [..., frames, size] -> [..., frames * step]
void overlap_add(Context& c) {
  Builder& b = c.builder();
  const Value x = signal_input(c, 0, {DType::I16, DType::F32});
  const int frames = ir::normalize_axis(-2, x.rank());
  const int64_t step = Settings(c.node()).within("frame_step", 1, x.dim(-1).lower());
  ir::Type kept = x.type();
  kept.shape.erase(kept.shape.begin() + frames);
  c.remember(kept, [&](Value before) {
    const Values results = b.repeat(x.dim(frames), {before}, [&](const Values& trip) {
      const Value frame = b.take(x, trip[0], frames);
      const Value sum =
          is_float(x.dtype())
              ? b.add(trip[1], frame)
              : saturate(b, b.add(b.cast(trip[1], DType::I32), b.cast(frame, DType::I32)), DType::I16);
      return Values{ops::pad_with(b, b.slice(sum, -1, step, x.dim(-1) - step), -1, 0, step),
                    b.slice(sum, -1, 0, step)};
    });
    Shape shape = kept.shape;
    shape.back() = x.dim(frames) * step;
    c.output(b.reshape(b.move_axis(results[1], 0, frames), shape));
    return results[0];
  });
}

}  // namespace

std::vector<Operator> framing_operators() {
  return {
      Operator("SignalDelay", delay).moves(),
      Operator("SignalFramer", framer).moves(),
      Operator("SignalOverlapAdd", overlap_add).moves(),
      Operator("SignalStacker", stacker).moves(),
      Operator("SignalWindow", window).moves(),
  };
}

}  // namespace mlpk::import::lite
