#include <spng.h>

#include <cstdlib>
#include <memory>

#include "formats/base/error.h"
#include "formats/media/picture.h"

namespace mlpk::media {
namespace {

constexpr size_t kMaxChunkBytes = size_t{64} << 20;  // of metadata
constexpr uint64_t kMaxDeflateRatio = 1032;          // the most that the format can reach

using Context = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

Context new_context(int flags) {
  Context context(spng_ctx_new(flags), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  return context;
}

}  // namespace

bool looks_like_png(const Bytes& bytes) { return bytes.text().starts_with("\x89PNG\r\n\x1a\n"); }

Picture read_png(const Bytes& bytes, const std::string& origin, const Notes& note) {
  const auto check = [&](int status) {
    if (status == SPNG_EMEM) throw std::bad_alloc();
    if (status == SPNG_IO_EOF)
      fail("{} is a PNG file that is cut short\n  copy or download it again", origin);
    if (status != 0) fail("{} is a damaged PNG file: {}", origin, spng_strerror(status));
  };
  const Context owner = new_context(0);
  spng_ctx* context = owner.get();
  check(spng_set_chunk_limits(context, kMaxChunkBytes, kMaxChunkBytes));
  check(spng_set_png_buffer(context, bytes.data(), bytes.size()));
  spng_ihdr header{};
  check(spng_get_ihdr(context, &header));
  Picture::check_size(header.width, header.height, origin);
  if (uint64_t{header.width} * header.height * header.bit_depth / 8 > kMaxDeflateRatio * bytes.size()) {
    fail("{} is a PNG file that is cut short: {} bytes cannot hold {}x{} pixels", origin, bytes.size(),
         header.width, header.height);
  }

  spng_trns transparent{};
  const bool has_alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                         header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA ||
                         spng_get_trns(context, &transparent) == 0;
  const bool is_deep = header.bit_depth == 16;
  const bool is_grey = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE;
  int format = is_deep ? SPNG_FMT_PNG : (is_grey ? SPNG_FMT_G8 : SPNG_FMT_RGB8);
  if (has_alpha) format = is_deep ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8;
  Picture picture = Picture::blank(is_deep ? DType::U16 : DType::U8, header.width, header.height,
                                   has_alpha ? 4 : (is_grey ? 1 : 3), origin);
  check(spng_decode_image(context, picture.pixels.mutable_data<std::byte>(), picture.pixels.byte_count(),
                          format, has_alpha ? SPNG_DECODE_TRNS : 0));

  // EXIF may follow the pixels. Other damage there does not matter.
  spng_decode_chunks(context);
  spng_exif exif{};
  return spng_get_exif(context, &exif) == 0 ? upright(picture, {exif.data, exif.length}, origin, note)
                                            : picture;
}

Bytes write_png(const Picture& picture) {
  MLPK_ASSERT(picture.pixels.dtype() == DType::U8);
  const auto check = [](int status) {
    if (status != 0) fail("the picture cannot be written as PNG: {}", spng_strerror(status));
  };
  const Context context = new_context(SPNG_CTX_ENCODER);
  spng_ihdr header{.width = static_cast<uint32_t>(picture.width()),
                   .height = static_cast<uint32_t>(picture.height()),
                   .bit_depth = 8,
                   .color_type = SPNG_COLOR_TYPE_GRAYSCALE};
  if (picture.channels() == 3) header.color_type = SPNG_COLOR_TYPE_TRUECOLOR;
  if (picture.channels() == 4) header.color_type = SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
  check(spng_set_option(context.get(), SPNG_ENCODE_TO_BUFFER, 1));
  check(spng_set_ihdr(context.get(), &header));
  check(spng_encode_image(context.get(), picture.pixels.data<std::byte>(), picture.pixels.byte_count(),
                          SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE));
  size_t size = 0;
  int status = 0;
  auto* file = static_cast<std::byte*>(spng_get_png_buffer(context.get(), &size, &status));
  check(status);
  return {std::shared_ptr<std::byte>(file, std::free), size};
}

}  // namespace mlpk::media
