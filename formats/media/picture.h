// Pictures in memory. Every operation gives the pixels that Pillow's does, since that is what most models
// were trained on.
#pragma once

#include <cstdint>
#include <string>

#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/package/generated/spec.h"
#include "formats/tensor/tensor.h"

namespace mlpk::media {

inline constexpr int64_t kMaxPixels = int64_t{1} << 27;
inline constexpr int64_t kMaxSide = int64_t{1} << 16;

// Grey, RGB or RGBA, as uint8 or uint16 [height, width, channels].
struct Picture {
  Tensor pixels;

  // Fails, naming `origin`, beyond the limits.
  static void check_size(int64_t width, int64_t height, const std::string& origin);

  // Black. Fails as check_size() does.
  static Picture blank(DType dtype, int64_t width, int64_t height, int64_t channels,
                       const std::string& origin);

  int64_t height() const { return pixels.shape()[0]; }
  int64_t width() const { return pixels.shape()[1]; }
  int64_t channels() const { return pixels.shape()[2]; }
  int64_t white() const { return pixels.dtype() == DType::U8 ? 0xff : 0xffff; }

  // Calls `visit` with a pointer to the samples.
  template <class Visitor>
  auto with_samples(Visitor visit) const {
    return pixels.dtype() == DType::U8 ? visit(pixels.data<uint8_t>()) : visit(pixels.data<uint16_t>());
  }
};

bool looks_like_png(const Bytes& bytes);
bool looks_like_jpeg(const Bytes& bytes);

// Both turn the picture upright if EXIF says so. Colour profiles and gamma are not applied.
Picture read_png(const Bytes& bytes, const std::string& origin, const Notes& note);
Picture read_jpeg(const Bytes& bytes, const std::string& origin, const Notes& note);

Bytes write_png(const Picture& picture);  // of uint8

// `exif` starts at its TIFF header. Without a valid orientation in it, the picture stays as it is.
Picture upright(const Picture& picture, std::string_view exif, const std::string& origin, const Notes& note);

// With 1, 3 or 4 channels. Grey is BT.601 luma. Alpha is dropped, or added as opaque.
Picture with_channels(const Picture& picture, int64_t channels);
bool has_transparency(const Picture& picture);

// As Image.resize, ImageOps.fit and ImageOps.pad. With a shortest edge, which is at least the width and the
// height, it gives the shorter side that length, and cuts those out of the middle.
Picture resized(Picture picture, int64_t width, int64_t height, const spec::Preprocessing& choices);

}  // namespace mlpk::media
