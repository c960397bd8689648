#include "formats/media/recording.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "formats/base/error.h"
#include "formats/tensor/on_disk.h"

namespace mlpk::media {
namespace {

constexpr int64_t kMaxRateRatio = 1000;

// A file in memory.
struct Stream {
  std::string_view bytes;
  std::span<char> room;  // for writing; `bytes` is then its start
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
  io.write = [](const void* from, sf_count_t count, void* user) -> sf_count_t {
    Stream& stream = *static_cast<Stream*>(user);
    if (count > std::ssize(stream.room) - stream.position) return 0;
    std::memcpy(stream.room.data() + stream.position, from, count);
    stream.position += count;
    stream.bytes = {stream.room.data(), std::max<size_t>(stream.bytes.size(), stream.position)};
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

  // The header's length is trusted with an allocation only as far as the file's size bears it out.
  constexpr int64_t kFramesAtOnce = 4096;
  const int64_t likely = std::min(static_cast<int64_t>(bytes.size()), kMaxSamples) / info.channels;
  Tensor samples =
      zeros_on_disk(DType::F32, {std::clamp<int64_t>(info.frames, 0, likely) + kFramesAtOnce, info.channels});
  int64_t frames = 0;
  for (sf_count_t count = 1; count > 0; frames += count) {
    check_length(frames * info.channels, origin);
    if (frames + kFramesAtOnce > samples.shape()[0]) {
      const int64_t room = std::min(2 * frames, kMaxSamples / info.channels) + kFramesAtOnce;
      const Tensor full = std::exchange(samples, zeros_on_disk(DType::F32, {room, info.channels}));
      std::copy_n(full.data<float>(), frames * info.channels, samples.mutable_data<float>());
    }
    count = std::max<sf_count_t>(
        sf_readf_float(file.get(), samples.mutable_data<float>() + frames * info.channels, kFramesAtOnce), 0);
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) fail("{} is damaged: {}", origin, sf_strerror(file.get()));
  }
  if (frames == 0 || info.samplerate < 1) fail("{} holds no sound", origin);
  return {start_of(samples, {frames, info.channels}), info.samplerate};
}

Bytes write_wav(const Recording& recording) {
  constexpr int64_t kRoomForHeader = 1024;
  check_length(recording.samples.size(), "the sound");
  const auto room =
      std::make_shared<Tensor>(zeros_on_disk(DType::U8, {kRoomForHeader + 2 * recording.samples.size()}));
  Stream stream{.room = {room->mutable_data<char>(), room->bytes().size()}};
  SF_VIRTUAL_IO io = stream_functions();
  SF_INFO info = {.samplerate = static_cast<int>(recording.rate),
                  .channels = static_cast<int>(recording.channels()),
                  .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
  SNDFILE* const file = sf_open_virtual(&io, SFM_WRITE, &info, &stream);
  if (file == nullptr) fail("the sound cannot be written as WAV: {}", sf_strerror(nullptr));
  sf_command(file, SFC_SET_CLIPPING, nullptr, SF_TRUE);
  sf_writef_float(file, recording.samples.data<float>(), recording.frames());
  sf_close(file);
  return {{room, room->data<std::byte>()}, stream.bytes.size()};
}

Recording mono(const Recording& recording) {
  const int64_t channels = recording.channels();
  Recording result{zeros_on_disk(DType::F32, {recording.frames(), 1}), recording.rate};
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
  Recording result{zeros_on_disk(DType::F32, {frames, recording.channels()}), rate};
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  const int64_t channels = recording.channels();
  soxr_error_t error = nullptr;
  const std::unique_ptr<soxr, decltype(&soxr_delete)> converter(
      soxr_create(static_cast<double>(recording.rate), static_cast<double>(rate), channels, &error, nullptr,
                  &quality, &one_thread),
      soxr_delete);
  // The library keeps a copy of all that it is given at once. No input tells it of the end.
  constexpr int64_t kFramesAtOnce = 4096;
  for (int64_t read = 0, written = 0; error == nullptr && written < frames;) {
    const int64_t count = std::min(kFramesAtOnce, recording.frames() - read);
    size_t made = 0;
    error =
        soxr_process(converter.get(), count > 0 ? recording.samples.data<float>() + read * channels : nullptr,
                     count, nullptr, result.samples.mutable_data<float>() + written * channels,
                     std::min(frames - written, kFramesAtOnce * (rate / recording.rate + 2)), &made);
    if (count == 0 && made == 0) break;
    read += count;
    written += static_cast<int64_t>(made);
  }
  if (error != nullptr) fail("{} cannot be converted to {} Hz: {}", origin, rate, error);
  return result;
}

}  // namespace mlpk::media
