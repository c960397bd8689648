// What `mlpack serve` reads of a request. The first byte chooses the inputs' type. Then come lines with the
// path, the Content-Encoding and the length of the JSON, and then the body.
#include "runtime/serve/request.h"

#include "formats/data/json_elements.h"
#include "runtime/serve/inflate.h"
#include "runtime/serve/route.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/parts.h"

namespace mlpk::fuzz {
namespace {

constexpr size_t kMaxBody = size_t{1} << 16;

std::string take_line(std::string_view& input) {
  const std::string line(input.substr(0, input.find('\n')));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

std::string json_of(const Tensor& tensor) {
  std::string json;
  write_json_elements(tensor, json);
  return json;
}

void read_request(std::string_view input) {
  const DType dtype = all_dtypes()[take_choice(input, all_dtypes().size())].dtype;
  const manifest::Function function = {
      .name = "f",
      .inputs = {{.name = "x", .dtype = dtype, .shape = {"rows", "columns"}, .max_shape = {8, 8}},
                 {.name = "k", .dtype = dtype}},
      .outputs = {{.name = "y", .dtype = dtype}, {.name = "z", .dtype = dtype}}};
  const std::string target = take_line(input);
  const std::string encoding = take_line(input);
  const std::string length = take_line(input);
  may_refuse([&] { serve::parse_route(target); });

  // "-" stands for the right length, up to the first zero byte.
  const Bytes body = serve::decode_body(Bytes::borrow(input.data(), input.size()), encoding, kMaxBody);
  const std::string header = length == "-" ? std::to_string(split(body.text(), '\0')[0].size()) : length;
  const serve::Request request =
      serve::parse_request(function, body, length.empty() ? std::nullopt : std::optional(header));
  for (const Tensor& tensor : request.inputs) {
    const std::string json = json_of(tensor);
    MLPK_ASSERT(json_of(read_json_elements(json, dtype, tensor.shape(), "a reply")) == json);
  }
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk::fuzz;  // NOLINT(google-build-using-namespace)
  return may_refuse([&] { read_request(text_of(data, size)); });
}
