#include "formats/media/picture.h"

#include <cstring>

#include "formats/base/error.h"

namespace mlpk::media {
namespace {

// From 1 to 8. It is a 16-bit entry of the first directory.
int orientation_in(std::string_view tiff) {
  constexpr uint64_t kTag = 0x112;
  constexpr uint64_t kLong = 4;
  constexpr uint64_t kEntrySize = 12;
  const bool big_endian = tiff.starts_with("MM");
  if (!big_endian && !tiff.starts_with("II")) return 1;
  const auto number = [&](uint64_t at, uint64_t size) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < size && at + size <= tiff.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(tiff[at + (big_endian ? i : size - 1 - i)]);
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + i * kEntrySize;
    if (number(entry, 2) != kTag) continue;
    const uint64_t value = number(entry + 8, number(entry + 2, 2) == kLong ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

template <class Sample>
void change_channels(const Sample* from, const Picture& source, Picture& result) {
  const int64_t had = source.channels();
  const int64_t has = result.channels();
  const auto opaque = static_cast<Sample>(source.white());
  Sample* to = result.pixels.mutable_data<Sample>();
  for (int64_t left = source.width() * source.height(); left > 0; --left, from += had, to += has) {
    if (has == 1) {
      to[0] = static_cast<Sample>((from[0] * 19595U + from[1] * 38470U + from[2] * 7471U + 0x8000) >> 16);
      continue;
    }
    for (int c = 0; c < 3; ++c) to[c] = from[had == 1 ? 0 : c];
    if (has == 4) to[3] = opaque;
  }
}

}  // namespace

void Picture::check_size(int64_t width, int64_t height, const std::string& origin) {
  if (width < 1 || height < 1 || width > kMaxSide || height > kMaxSide || width * height > kMaxPixels) {
    fail("{} has {}x{} pixels, but a picture may have {} a side and {} in all\n  scale it down", origin,
         width, height, kMaxSide, kMaxPixels);
  }
}

Picture Picture::blank(DType dtype, int64_t width, int64_t height, int64_t channels,
                       const std::string& origin) {
  check_size(width, height, origin);
  return {Tensor::zeros(dtype, {height, width, channels})};
}

Picture upright(const Picture& picture, std::string_view exif, const std::string& origin, const Notes& note) {
  const int orientation = orientation_in(exif);
  if (orientation == 1) return picture;
  note(fmt::format("{} is turned upright, as its EXIF orientation {} asks", origin, orientation));
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t width = picture.width();
  const int64_t height = picture.height();
  Picture result = Picture::blank(picture.pixels.dtype(), transposed ? height : width,
                                  transposed ? width : height, picture.channels(), origin);
  const int64_t size = picture.channels() * byte_size(picture.pixels.dtype());
  const std::byte* from = picture.pixels.data<std::byte>();
  std::byte* to = result.pixels.mutable_data<std::byte>();
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = from_bottom ? height - 1 - y : y;
    for (int64_t x = 0; x < width; ++x, from += size) {
      const int64_t column = from_right ? width - 1 - x : x;
      std::memcpy(to + (transposed ? column * height + row : row * width + column) * size, from, size);
    }
  }
  return result;
}

Picture with_channels(const Picture& picture, int64_t channels) {
  if (picture.channels() == channels) return picture;
  Picture result{Tensor::zeros(picture.pixels.dtype(), {picture.height(), picture.width(), channels})};
  picture.with_samples([&](const auto* from) { change_channels(from, picture, result); });
  return result;
}

bool has_transparency(const Picture& picture) {
  return picture.channels() == 4 && picture.with_samples([&](const auto* samples) {
    const int64_t opaque = picture.white();
    for (int64_t i = 3; i < picture.pixels.size(); i += 4) {
      if (samples[i] != opaque) return true;
    }
    return false;
  });
}

}  // namespace mlpk::media
