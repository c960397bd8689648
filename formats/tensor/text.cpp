#include "formats/tensor/text.h"

#include "formats/base/error.h"

namespace mlpk {
namespace {

int64_t append(std::string& bytes, std::string_view string) {
  if (bytes.size() + string.size() > INT32_MAX)
    fail("the strings of one call take more than {} bytes", INT32_MAX);
  const int64_t span = std::ssize(bytes) << kSpanShift | std::ssize(string);
  bytes += string;
  return span;
}

std::string_view within(std::string_view bytes, uint64_t span) {
  const uint64_t offset = span >> kSpanShift;
  const uint64_t length = span & UINT32_MAX;
  if (offset + length > bytes.size()) fail("a string ends at byte {} of {}", offset + length, bytes.size());
  return bytes.substr(offset, length);
}

template <class Get>
Tensor packed(Extents shape, const std::shared_ptr<std::string>& bytes, const Get& string) {
  Tensor spans = Tensor::zeros(DType::I64, std::move(shape));
  for (int64_t i = 0; i < spans.size(); ++i) spans.mutable_data<int64_t>()[i] = append(*bytes, string(i));
  return spans.with_text(bytes);
}

}  // namespace

Tensor text_tensor(Extents shape, std::span<const std::string> strings) {
  MLPK_ASSERT(element_count(shape) == std::ssize(strings));
  return packed(std::move(shape), std::make_shared<std::string>(),
                [&](int64_t i) -> std::string_view { return strings[i]; });
}

std::string_view string_at(const Tensor& tensor, int64_t index) {
  return within(*tensor.text(), tensor.as_int(index));
}

std::vector<std::string> strings_of(const Tensor& tensor) {
  std::vector<std::string> strings;
  strings.reserve(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) strings.emplace_back(string_at(tensor, i));
  return strings;
}

Tensor share_text(std::span<Tensor> tensors) {
  const auto bytes = std::make_shared<std::string>();
  for (Tensor& tensor : tensors) {
    if (tensor.text())
      tensor = packed(tensor.shape(), bytes, [&](int64_t i) { return string_at(tensor, i); });
  }
  return Tensor::from_bytes(DType::U8, {std::ssize(*bytes)}, bytes->data());
}

Tensor spans_within(const Tensor& spans, const Tensor& bytes) {
  const std::string_view all(bytes.data<char>(), bytes.bytes().size());
  return packed(spans.shape(), std::make_shared<std::string>(),
                [&](int64_t i) { return within(all, spans.as_int(i)); });
}

}  // namespace mlpk
