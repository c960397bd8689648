#include <turbojpeg.h>

#include <memory>

#include "formats/base/error.h"
#include "formats/media/picture.h"

namespace mlpk::media {
namespace {

using namespace std::string_view_literals;

// The content of the APP1 segment, which comes before the first scan.
std::string_view exif_in(std::string_view file) {
  constexpr std::string_view kTag = "Exif\0\0"sv;
  for (size_t at = file.find('\xff', 2); at < file.size() && at + 4 <= file.size();
       at = file.find('\xff', at)) {
    const char marker = file[at + 1];
    if (marker == '\xda') break;
    if (marker == '\xff' || marker == 0) {  // padding
      ++at;
      continue;
    }
    const size_t length = static_cast<uint8_t>(file[at + 2]) << 8 | static_cast<uint8_t>(file[at + 3]);
    const std::string_view segment = file.substr(at + 4, length < 2 ? 0 : length - 2);
    if (marker == '\xe1' && segment.starts_with(kTag)) return segment.substr(kTag.size());
    at += 2 + length;
  }
  return {};
}

// What cameras and editors do wrong without harm to the pixels. The decoder reports only its first warning,
// so the file must also have an end after its last scan.
bool is_harmless(std::string_view warning, std::string_view file) {
  const auto says = [&](std::string_view words) { return warning.find(words) != std::string_view::npos; };
  return (says("extraneous bytes") || says("Invalid SOS parameters") || says("unknown JFIF revision")) &&
         file.find("\xff\xd9", file.rfind("\xff\xda")) != std::string_view::npos;
}

// Adobe's convention, which all writers follow, stores each ink inverted.
Picture from_inks(const Picture& inks) {
  Picture picture{Tensor::zeros(DType::U8, {inks.height(), inks.width(), 3})};
  const uint8_t* from = inks.pixels.data<uint8_t>();
  uint8_t* to = picture.pixels.mutable_data<uint8_t>();
  for (int64_t left = inks.width() * inks.height(); left > 0; --left, from += 4) {
    for (int c = 0; c < 3; ++c) *to++ = static_cast<uint8_t>((from[c] * from[3] + 127) / 255);
  }
  return picture;
}

}  // namespace

bool looks_like_jpeg(const Bytes& bytes) { return bytes.text().starts_with("\xff\xd8\xff"); }

Picture read_jpeg(const Bytes& bytes, const std::string& origin, const Notes& note) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  std::string warning;
  const auto check = [&](int status) {
    if (status == 0) return;
    const bool is_warning = tjGetErrorCode(decoder.get()) == TJERR_WARNING;
    warning = tjGetErrorStr2(decoder.get());
    if (is_warning && is_harmless(warning, bytes.text())) return;
    if (warning.starts_with("Premature end"))
      fail("{} is a JPEG file that is cut short\n  copy or download it again", origin);
    fail("{} is a damaged or unusual JPEG file: {}\n  save it again as PNG or as 8-bit JPEG", origin,
         warning);
  };

  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int space = -1;
  const int status =
      tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &subsampling, &space);
  // This call also fails for a rare subsampling that it has no name for, but which can be decoded.
  if (width < 1 || height < 1 || space < 0) {
    check(status);
    fail("{} is a JPEG file that holds no picture", origin);
  }
  const bool has_inks = space == TJCS_CMYK || space == TJCS_YCCK;
  const int format = has_inks ? TJPF_CMYK : (space == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB);
  Picture::check_size(width, height, origin);
  // Each block of 8 by 8 takes a bit at least, and the decoder may set memory aside for all of them at once.
  if (static_cast<size_t>(int64_t{width} * height) / 512 > std::max<size_t>(bytes.size(), 4096))
    fail("{} is a JPEG file that is cut short: {} bytes cannot hold {}x{} pixels", origin, bytes.size(),
         width, height);
  Picture picture = Picture::blank(DType::U8, width, height, tjPixelSize[format], origin);
  const auto decode = [&](int flags) {
    check(tjDecompress2(decoder.get(), data, bytes.size(), picture.pixels.mutable_data<unsigned char>(),
                        width, 0, height, format, flags | TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  };
  decode(TJFLAG_STOPONWARNING);
  if (!warning.empty()) {
    decode(0);
    note(fmt::format("{} is read despite a flaw: {}", origin, warning));
  }
  if (has_inks) {
    note(fmt::format("{} is CMYK, and is made RGB without its colour profile", origin));
    picture = from_inks(picture);
  }
  return upright(picture, exif_in(bytes.text()), origin, note);
}

}  // namespace mlpk::media
