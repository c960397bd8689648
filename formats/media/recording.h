// Sound in memory.
#pragma once

#include <cstdint>
#include <string>

#include "formats/base/file.h"
#include "formats/tensor/tensor.h"

namespace mlpk::media {

inline constexpr int64_t kMaxSamples = int64_t{1} << 28;  // over all channels

struct Recording {
  Tensor samples;  // float32 [frames, channels]; integers are scaled to -1..1, 16-bit ones by 1/32768
  int64_t rate = 0;

  int64_t frames() const { return samples.shape()[0]; }
  int64_t channels() const { return samples.shape()[1]; }
};

// WAV, AIFF, FLAC, Ogg, or MP3 with a tag.
bool looks_like_recording(const Bytes& bytes);
Recording read_recording(const Bytes& bytes, const std::string& origin);

// With 16 bits a sample, which every player takes. Louder samples are clipped.
Bytes write_wav(const Recording& recording);

// The mean of the channels.
Recording mono(const Recording& recording);

// With libsoxr's high quality, which is also librosa's default.
Recording resampled(const Recording& recording, int64_t rate, const std::string& origin);

}  // namespace mlpk::media
