// The files that `mlpack run` reads. The first byte chooses the file's extension, and the second a function
// whose inputs the file is fitted to, or that the readers get the bytes themselves.
#include <zlib.h>

#include <algorithm>
#include <array>

#include "formats/data/json_tensors.h"
#include "formats/data/labels.h"
#include "formats/data/tensor_file.h"
#include "formats/media/picture.h"
#include "formats/media/recording.h"
#include "runtime/feed/assignment.h"
#include "runtime/feed/batches.h"
#include "runtime/feed/inputs.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/parts.h"

namespace mlpk::fuzz {
namespace {

constexpr auto kExtensions =
    std::to_array<std::string_view>({".npy", ".pb", ".csv", ".json", ".txt", ".bin", ""});
constexpr uint64_t kQuickPixels = 1 << 16;

std::vector<manifest::Function> functions() {
  using manifest::Port;
  const Port table = {"x", DType::F32, {"n", int64_t{2}}, {4, 2}};
  const Port kind = {"k", DType::I64, {"n"}, {4}, {"cat", "dog"}};
  const Port sound = {"x", DType::F32, {int64_t{1}, "t"}, {1, 64}, {}, {}, {{.sample_rate = 8000}}};
  const Port picture = {"x",
                        DType::I8,
                        {int64_t{1}, int64_t{3}, int64_t{5}, int64_t{4}},
                        {1, 3, 5, 4},
                        {},
                        {{.scale = 0.01}},
                        {{.resize = spec::Resize::Crop}}};
  const Port padded = {"x",
                       DType::F16,
                       {int64_t{2}, int64_t{4}, int64_t{6}, int64_t{4}},
                       {2, 4, 6, 4},
                       {},
                       {},
                       {{.layout = spec::ImageLayout::Nhwc, .resize = spec::Resize::Pad}}};
  Port named = table;
  named.features = {"a", "b"};
  const Port strings = {
      .name = "x", .dtype = DType::I64, .shape = {"n"}, .max_shape = {4}, .text = manifest::TextPart::Spans};
  const Port text = {.name = "x",
                     .dtype = DType::I64,
                     .shape = {int64_t{1}},
                     .max_shape = {1},
                     .text = manifest::TextPart::Whole};
  std::vector<manifest::Function> all;
  for (const auto& inputs : std::vector<std::vector<Port>>{
           {table}, {table, kind}, {sound}, {picture}, {padded}, {named}, {strings}, {text}})
    all.push_back({.name = "f", .inputs = inputs, .free_dims = {{"n", 0, 4}, {"t", 0, 64}}});
  return all;
}

uint32_t big_endian(std::string_view bytes, size_t at) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(std::min(at, bytes.size()), 4))
    number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

// Mends the chunks' checksums. False for a picture that is allowed, and only slow.
bool prepare_png(std::string& file) {
  for (size_t at = 8; at + 12 + big_endian(file, at) <= file.size();) {
    const size_t size = size_t{4} + big_endian(file, at);
    const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(file.data()) + at + 4, size);
    for (size_t i = 0; i < 4; ++i) file[at + 4 + size + i] = static_cast<char>(crc >> (24 - 8 * i));
    at += size + 8;
  }
  const uint64_t pixels = uint64_t{big_endian(file, 16)} * big_endian(file, 20);
  return pixels <= kQuickPixels || pixels > media::kMaxPixels;
}

void read_directly(const Bytes& bytes, const std::string& name) {
  const Notes ignore = [](const std::string&) {};
  if (media::looks_like_png(bytes)) {
    media::read_png(bytes, name, ignore);
  } else if (media::looks_like_jpeg(bytes)) {
    media::read_jpeg(bytes, name, ignore);
  } else if (media::looks_like_recording(bytes)) {
    media::read_recording(bytes, name);
  } else if (name.ends_with(".bin")) {
    media::upright(media::Picture::blank(DType::U8, 2, 3, 1, name), bytes.text(), name, ignore);
  } else if (name.ends_with(".npy") || name.ends_with(".pb")) {
    for (const StoredTensor& stored : read_tensors(bytes, name)) with_dtype(stored, DType::I4).to_doubles();
  } else {
    may_refuse([&] { read_labels(bytes.text(), name, Extents{2, 3}, ignore); });
    json_tensors(parse_loose_json(decode_text(bytes.text(), name), name), name);
  }
}

void read_file(std::string_view input) {
  static const std::vector<manifest::Function> all = functions();
  const std::string name = fmt::format("input{}", kExtensions.at(take_choice(input, kExtensions.size())));
  const size_t choice = take_choice(input, all.size() + 1);
  std::string text(input);
  if (text.starts_with("\x89PNG") && !prepare_png(text)) return;
  const std::vector<char> exact(text.begin(), text.end());  // so that a sanitiser sees its end
  const Bytes bytes = Bytes::borrow(exact.data(), exact.size());
  if (choice == 0) return read_directly(bytes, name);

  const manifest::Function& function = all[choice - 1];
  const feed::Inputs inputs = feed::gather_inputs(
      function, feed::assign(function, feed::Side::Inputs, {scratch_file(name, bytes)}, {}), {}, false);
  feed::Batches(function, inputs.tensors, {.splits_rows = true}, inputs.cuts)
      .run({[](const feed::Tensors&) { return feed::Tensors(); }, [] {}});
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk::fuzz;  // NOLINT(google-build-using-namespace)
  return may_refuse([&] { read_file(text_of(data, size)); });
}
