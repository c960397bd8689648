#include "packager/lower/summary.h"

#include "formats/base/error.h"

namespace mlpk::lower {

Chunks Weights::chunks() const {
  Chunks chunks;
  int64_t end = 0;
  const auto pad_to = [&](int64_t offset) {
    MLPK_ASSERT(offset >= end);
    if (offset > end) chunks.push_back(Bytes::zeros(offset - end));
  };
  for (const Piece& piece : pieces) {
    pad_to(piece.offset);
    chunks.push_back(
        Bytes({std::make_shared<Tensor>(piece.data), piece.data.bytes().data()}, piece.data.bytes().size()));
    end = piece.offset + piece.data.byte_count();
  }
  pad_to(size);
  return chunks;
}

}  // namespace mlpk::lower
