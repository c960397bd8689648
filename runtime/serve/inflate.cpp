#include "runtime/serve/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "runtime/serve/reply.h"

namespace mlpk::serve {
namespace {

Bytes inflate_all(std::string_view rest, size_t limit) {
  constexpr int kEitherHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);

  std::string text;
  std::array<char, 16384> piece{};
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const auto offered = static_cast<uInt>(std::min<size_t>(rest.size(), UINT_MAX));
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      fail("the body cannot be decompressed: {}", stream.msg != nullptr ? stream.msg : "it ends early");
    rest.remove_prefix(offered - stream.avail_in);
    const size_t made = piece.size() - stream.avail_out;
    if (made > limit - text.size()) {
      refuse(Status::BodyTooLarge,
             "the body has more than {} bytes once decompressed\n  the server's --max-body sets that limit",
             limit);
    }
    text.append(piece.data(), made);
  }
  if (!rest.empty()) fail("the body has {} bytes after its compressed data", rest.size());
  return Bytes(std::move(text));
}

}  // namespace

Bytes decode_body(Bytes body, std::string_view encoding, size_t limit) {
  const std::string name = lower_case(encoding);
  if (name.empty() || name == "identity") return body;
  if (name != "gzip" && name != "deflate") {
    refuse(Status::UnknownEncoding,
           "the Content-Encoding {} is not known\n  encodings: gzip, deflate, identity", quote(encoding));
  }
  return inflate_all(body.text(), limit);
}

}  // namespace mlpk::serve
