#include "runtime/feed/recordings.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/media/recording.h"
#include "formats/tensor/on_disk.h"
#include "runtime/feed/fitting.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using manifest::Port;

struct SoundAxes {
  size_t time = 0;
  std::optional<size_t> channels;
};

SoundAxes sound_axes(const Given& given, const Port& port, int64_t channels) {
  std::vector<size_t> axes = long_axes(port);
  const bool takes_samples = is_float(port.dtype) || port.quantization || port.dtype == DType::I16;
  if (takes_samples && axes.size() == 1) return {axes[0]};
  if (takes_samples && axes.empty() && !port.shape.empty() && port.max_shape[0] > 1) return {0};
  if (takes_samples && axes.size() == 2) {
    const auto counts_channels = [&](size_t axis) {
      return fixed_size(port, axis) == std::max<int64_t>(channels, 2);
    };
    if (counts_channels(axes[0]) != counts_channels(axes[1]))
      return counts_channels(axes[0]) ? SoundAxes{axes[1], axes[0]} : SoundAxes{axes[0], axes[1]};
  }
  fail(
      "{} is a recording, but the input {}, which is not a row of float or 16-bit samples\n"
      "  if the model takes features such as a spectrogram, compute them first, or make that part of the "
      "model",
      given.origin, typed_name(port));
}

Tensor in_type(Tensor samples, const Port& port, const std::string& origin, const Notes& note) {
  if (port.dtype != DType::I16 || port.quantization) return from_reals(samples, port, origin, note);
  Tensor pcm = zeros_on_disk(DType::I16, samples.shape());
  for (int64_t i = 0; i < pcm.size(); ++i) pcm.set_double(i, std::round(samples.as_double(i) * 32768));
  return pcm;
}

struct Cutter {
  Tensor samples;  // [frames, channels]; one channel serves for any number
  Tensor silence;  // one sample
  int64_t length = 0;
  int64_t step = 0;
  int64_t channels = 0;
  bool is_planar = false;

  // The elements of those with these numbers.
  Tensor windows(std::span<const int64_t> numbers) const {
    const int64_t frames = samples.shape()[0];
    const int64_t given = samples.shape()[1];
    if (numbers.size() == 1 && frames == length && channels == 1) return samples;
    Tensor all = zeros_on_disk(samples.dtype(), {std::ssize(numbers), length * channels});
    const int64_t size = byte_size(all.dtype());
    auto* to = all.mutable_data<std::byte>();
    for (const int64_t number : numbers) {
      const int64_t heard = std::min(length, frames - number * step);
      const std::byte* from = samples.data<std::byte>() + number * step * given * size;
      const int64_t copied = given == channels && !is_planar ? heard : 0;
      std::memcpy(to, from, copied * channels * size);
      for (int64_t t = copied; t < length; ++t) {
        for (int64_t c = 0; c < channels; ++c)
          std::memcpy(to + (is_planar ? c * length + t : t * channels + c) * size,
                      t < heard ? from + (t * given + c % given) * size : silence.data<std::byte>(), size);
      }
      to += length * channels * size;
    }
    return all;
  }
};

}  // namespace

Windows recording_input(const Given& given, const manifest::Function& function, const Port& port,
                        std::optional<int64_t> rate, std::optional<int64_t> hop, const Notes& note) {
  media::Recording sound{given.stored.tensor, given.sample_rate};
  const SoundAxes axes = sound_axes(given, port, sound.channels());
  const std::string original =
      fmt::format("{} ({:.3g} s at {} Hz)", given.origin,
                  static_cast<double>(sound.frames()) / static_cast<double>(sound.rate), sound.rate);
  Values changes;
  if (!axes.channels && sound.channels() > 1) {
    changes.push_back(fmt::format("the mean of its {} channels", sound.channels()));
    sound = media::mono(sound);
  }
  if (rate && *rate != sound.rate) {
    changes.push_back(fmt::format("converted to {} Hz", *rate));
    sound = media::resampled(sound, *rate, given.origin);
  }

  const SizeRange lengths = range_of(function, port, axes.time);
  const int64_t length = std::max<int64_t>({std::min(sound.frames(), lengths.max), lengths.min, 1});
  // A model of free length takes a recording whole, so pieces would not give its result.
  if (sound.frames() > lengths.max && lengths.min < lengths.max && !hop && function.states.empty()) {
    fail(
        "{} has {} samples, but the input {} takes at most {}\n"
        "  build for more with --shape, --dim or a folder's --context, or run separate windows with --hop {}",
        given.origin, sound.frames(), quote(port.name), lengths.max, lengths.max);
  }
  const int64_t step = hop.value_or(length);
  if (step > lengths.max)
    fail("--hop is {}, but the input {} takes {} samples, so some would be skipped", step, quote(port.name),
         lengths.max);
  const int64_t windows = 1 + (std::max<int64_t>(sound.frames() - length, 0) + step - 1) / step;
  const int64_t channels = axes.channels ? port.max_shape[*axes.channels] : 1;
  if (windows > 1) changes.push_back(fmt::format("in {} windows, one every {} samples", windows, step));
  if (const int64_t silence = (windows - 1) * step + length - sound.frames(); silence > 0)
    changes.push_back(fmt::format("with {} of silence at the end", counted(silence, "sample")));

  Extents shape(port.shape.size(), 1);
  shape[axes.time] = length;
  if (axes.channels) shape[*axes.channels] = channels;
  if (axes.time > 0) shape[0] = windows;
  if (axes.time == 0 && windows > 1) shape.insert(shape.begin(), windows);
  const Cutter cutter = {
      in_type(sound.samples, port, given.origin, note),
      in_type(Tensor::zeros(DType::F32, {1}), port, given.origin, [](const std::string&) {}),
      length,
      step,
      channels,
      axes.channels && *axes.channels < axes.time};
  const auto cut = [cutter, shape](std::span<const int64_t> rows) {
    Extents own = shape;
    own[0] = std::ssize(rows);
    return cutter.windows(rows).reshaped(own);
  };
  const Windows result = windows > 1 ? Windows{{port.dtype, shape, nullptr}, cut}
                                     : Windows{cutter.windows(Extents{0}).reshaped(shape)};
  note(fmt::format("{} becomes {}{}{}", original, describe(result.tensor), changes.empty() ? "" : ": ",
                   joined(changes)));
  if (!rate) note(fmt::format("if the model's rate is not {} Hz, give it with --sample-rate", sound.rate));
  return result;
}

}  // namespace mlpk::feed
