#include "formats/media/recording.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "formats/base/error.h"

namespace mlpk::media {
namespace {

constexpr int64_t kMaxRateRatio = 1000;

// A file in memory.
struct Stream {
  std::string_view bytes;
  std::string written;  // what `bytes` views, once there has been a write
  sf_count_t position = 0;
};

SF_VIRTUAL_IO stream_functions() {
  SF_VIRTUAL_IO io{};
  io.get_filelen = [](void* user) -> sf_count_t { return std::ssize(static_cast<Stream*>(user)->bytes); };
  io.tell = [](void* user) { return static_cast<Stream*>(user)->position; };
  io.seek = [](sf_count_t offset, int whence, void* user) -> sf_count_t {
    Stream& stream = *static_cast<Stream*>(user);
    const sf_count_t base =
        whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? stream.position : std::ssize(stream.bytes));
    if (__builtin_add_overflow(base, offset, &offset) || offset < 0) return -1;
    return stream.position = offset;
  };
  io.read = [](void* into, sf_count_t wanted, void* user) -> sf_count_t {
    Stream& stream = *static_cast<Stream*>(user);
    if (wanted <= 0 || stream.position >= std::ssize(stream.bytes)) return 0;
    const auto count =
        static_cast<sf_count_t>(stream.bytes.copy(static_cast<char*>(into), wanted, stream.position));
    stream.position += count;
    return count;
  };
  io.write = [](const void* from, sf_count_t count, void* user) {
    Stream& stream = *static_cast<Stream*>(user);
    stream.bytes = stream.written.replace(stream.position, count, static_cast<const char*>(from), count);
    stream.position += count;
    return count;
  };
  return io;
}

// libsndfile reads what there is of a WAV file. A program that writes to a pipe cannot know the size, and
// puts a huge one.
void check_whole(std::string_view bytes, const std::string& origin) {
  constexpr uint32_t kUnknownSize = 0x7fff0000;
  for (size_t at = 12; bytes.starts_with("RIFF") && at + 8 <= bytes.size();) {
    uint32_t size = 0;
    std::memcpy(&size, bytes.data() + at + 4, sizeof size);
    const size_t present = bytes.size() - at - 8;
    if (bytes.substr(at, 4) == "data" && size > present && size < kUnknownSize) {
      fail("{} is cut short: it has {} of its {} bytes of sound\n  copy or download it again", origin,
           present, size);
    }
    at += size_t{8} + size + size % 2;
  }
}

void check_length(int64_t samples, const std::string& origin) {
  if (samples > kMaxSamples) fail("{} has over {} samples\n  cut it into parts", origin, kMaxSamples);
}

}  // namespace

bool looks_like_recording(const Bytes& bytes) {
  const std::string_view text = bytes.text();
  const std::string_view form = text.size() < 12 ? "" : text.substr(8, 4);
  return form == "WAVE" || form == "AIFF" || form == "AIFC" || text.starts_with("fLaC") ||
         text.starts_with("OggS") ||
         (text.starts_with("ID3") && text.size() > 3 && text[3] >= 2 && text[3] <= 4);
}

Recording read_recording(const Bytes& bytes, const std::string& origin) {
  check_whole(bytes.text(), origin);
  Stream stream{bytes.text()};
  SF_VIRTUAL_IO io = stream_functions();
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(sf_open_virtual(&io, SFM_READ, &info, &stream),
                                                           sf_close);
  if (!file) fail("{} cannot be read as a recording: {}\n  save it as PCM WAV", origin, sf_strerror(nullptr));

  // The header's length is not trusted with an allocation.
  constexpr int64_t kFramesAtOnce = 4096;
  const auto samples = std::make_shared<std::vector<float>>();
  int64_t frames = 0;
  for (sf_count_t count = 1; count > 0; frames += count) {
    check_length(frames * info.channels, origin);
    samples->resize((frames + kFramesAtOnce) * info.channels);
    count = std::max<sf_count_t>(
        sf_readf_float(file.get(), samples->data() + frames * info.channels, kFramesAtOnce), 0);
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) fail("{} is damaged: {}", origin, sf_strerror(file.get()));
  }
  if (frames == 0 || info.samplerate < 1) fail("{} holds no sound", origin);
  return {
      Tensor(DType::F32, {frames, info.channels}, {samples, reinterpret_cast<std::byte*>(samples->data())}),
      info.samplerate};
}

Bytes write_wav(const Recording& recording) {
  Stream stream;
  SF_VIRTUAL_IO io = stream_functions();
  check_length(recording.samples.size(), "the sound");
  SF_INFO info = {.samplerate = static_cast<int>(recording.rate),
                  .channels = static_cast<int>(recording.channels()),
                  .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
  SNDFILE* const file = sf_open_virtual(&io, SFM_WRITE, &info, &stream);
  if (file == nullptr) fail("the sound cannot be written as WAV: {}", sf_strerror(nullptr));
  sf_command(file, SFC_SET_CLIPPING, nullptr, SF_TRUE);
  sf_writef_float(file, recording.samples.data<float>(), recording.frames());
  sf_close(file);
  return Bytes(std::move(stream.written));
}

Recording mono(const Recording& recording) {
  const int64_t channels = recording.channels();
  Recording result{Tensor::zeros(DType::F32, {recording.frames(), 1}), recording.rate};
  const float* from = recording.samples.data<float>();
  float* to = result.samples.mutable_data<float>();
  for (int64_t left = recording.frames(); left > 0; --left) {
    double sum = 0;
    for (int64_t c = 0; c < channels; ++c) sum += *from++;
    *to++ = static_cast<float>(sum / static_cast<double>(channels));
  }
  return result;
}

Recording resampled(const Recording& recording, int64_t rate, const std::string& origin) {
  if (rate < 1 || rate > INT32_MAX || rate > recording.rate * kMaxRateRatio ||
      recording.rate > rate * kMaxRateRatio) {
    fail("{} has {} samples a second, which is too far from {}", origin, recording.rate, rate);
  }
  const int64_t frames = (recording.frames() * rate + recording.rate - 1) / recording.rate;
  check_length(frames * recording.channels(), fmt::format("at {} Hz, {}", rate, origin));
  Recording result{Tensor::zeros(DType::F32, {frames, recording.channels()}), rate};
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  size_t made = 0;
  const soxr_error_t error =
      soxr_oneshot(static_cast<double>(recording.rate), static_cast<double>(rate), recording.channels(),
                   recording.samples.data<float>(), recording.frames(), nullptr,
                   result.samples.mutable_data<float>(), frames, &made, nullptr, &quality, &one_thread);
  if (error != nullptr) fail("{} cannot be converted to {} Hz: {}", origin, rate, error);
  return result;
}

}  // namespace mlpk::media
