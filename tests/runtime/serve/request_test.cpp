#include "runtime/serve/request.h"

#include <gmock/gmock.h>

#include <random>

#include "formats/base/error.h"
#include "runtime/serve/outline.h"

namespace mlpk::serve {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// f(x: DTYPE[rows,columns]) -> (y: f32[])
manifest::Function function_of(DType dtype) {
  return {.name = "f",
          .inputs = {{.name = "x", .dtype = dtype, .shape = {"rows", "columns"}, .max_shape = {8, 8}}},
          .outputs = {{.name = "y", .dtype = DType::F32}}};
}

std::string body_of(std::string_view datatype, std::string_view shape, std::string_view rest) {
  return fmt::format(R"({{"inputs":[{{"name":"x","datatype":"{}","shape":{},{}}}]}})", datatype, shape, rest);
}

std::string with_data(std::string_view datatype, std::string_view shape, std::string_view data) {
  return body_of(datatype, shape, fmt::format(R"("data":{})", data));
}

Tensor input_of(DType dtype, const std::string& json, const std::string& binary = {}) {
  return parse_request(function_of(dtype), Bytes(json + binary), std::to_string(json.size())).inputs[0];
}

std::string refusal(DType dtype, const std::string& json, const std::string& binary = {}) {
  try {
    return "accepted as " + describe(input_of(dtype, json, binary));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Request, DataIsFlatOrNestedAsItsShape) {
  for (const char* data : {"[1,2,3,4,5,6]", " [ [1, 2.0, 3],\r\n\t[4, 5, 6e0] ] "})
    EXPECT_THAT(input_of(DType::I32, with_data("INT32", "[2,3]", data)).to_ints(),
                ElementsAre(1, 2, 3, 4, 5, 6));
  for (const char* data : {"[]", "[[],[]]"})
    EXPECT_THAT(input_of(DType::I32, with_data("INT32", "[2,0]", data)).shape(), ElementsAre(2, 0));
  for (const char* data :
       {"[[1,2],[3,4],[5,6]]", "[[1,2,3,4],[5,6]]", "[[1,2,3],4,5,6]", "[[[1,2,3]],[[4,5,6]]]"})
    EXPECT_THAT(refusal(DType::I32, with_data("INT32", "[2,3]", data)),
                testing::ContainsRegex("not nested as i32|the first at its depth"));
  const std::string deep = std::string(1'000'000, '[') + std::string(1'000'000, ']');
  EXPECT_THAT(refusal(DType::I32, with_data("INT32", "[2,3]", deep)),
              HasSubstr("is an array, but a number is expected"));
}

TEST(Request, BrokenListsAreRefused) {
  for (const char* data :
       {"[1,2,]", "[1 2]", "[,1,2]", "[1,2] 3", "[1,[2]]", "[1]", "[1,2,3]", "\"1,2\"", "null"})
    EXPECT_THAT(refusal(DType::I32, with_data("INT32", "[1,2]", data)), HasSubstr("input \"x\"")) << data;
}

TEST(Request, AValueMustFitItsType) {
  struct Case {
    DType dtype;
    const char *datatype, *fits, *does_not;
  };
  for (const auto& [dtype, datatype, fits, does_not] : {
           Case{DType::U8, "UINT8", "255", "256"},
           Case{DType::U8, "UINT8", "0", "-1"},
           Case{DType::I8, "INT8", "-128", "-129"},
           Case{DType::I32, "INT32", "1e3", "1.5"},
           Case{DType::I64, "INT64", "9223372036854775807", "9223372036854775808"},
           Case{DType::I64, "INT64", "-9223372036854775808", "-9223372036854775809"},
           Case{DType::I64, "INT64", "9007199254740991.0", "9007199254740993.0"},
           Case{DType::I64, "INT64", "0", "NaN"},
           Case{DType::U64, "UINT64", "18446744073709551615", "18446744073709551616"},
           Case{DType::Bool, "BOOL", "1", "2"},
           Case{DType::F16, "FP16", "65504", "65520"},
           Case{DType::F32, "FP32", "3.4e38", "3.5e38"},
           Case{DType::F32, "FP32", "1e-60", "true"},
           Case{DType::F32, "FP32", "\"-Infinity\"", "\"1.5\""},
           Case{DType::F4E2M1, "UINT8", "15", "16"},
       }) {
    EXPECT_THAT(refusal(dtype, with_data(datatype, "[1,1]", fmt::format("[{}]", fits))),
                HasSubstr("accepted"));
    EXPECT_THAT(refusal(dtype, with_data(datatype, "[1,1]", fmt::format("[{}]", does_not))),
                HasSubstr("value 0"));
  }
}

TEST(Request, OnlyAnInputsDataIsCutOut) {
  const std::string json =
      R"({"id":"\"inputs\":[{\"data\":[9]}]\\","other":[{"data":[8]}],"parameters":null,)"
      R"("inputs":[{"data":[1,2],"parameters":{"data":[7]},"shape":[1,2],)"
      R"("datatype":"INT8","name":"x"}],"outputs":[{"name":"y","data":[6]}]})";
  EXPECT_THAT(input_of(DType::I8, json).to_ints(), ElementsAre(1, 2));
}

TEST(Request, TheRestOfTheJsonHasALimit) {
  std::string json = with_data("INT8", "[1,1]", "[10]");  // as long as the null that replaces it
  json.resize(kMaxOutlineBytes, ' ');
  EXPECT_THAT(refusal(DType::I8, json), HasSubstr("accepted"));
  EXPECT_THAT(refusal(DType::I8, json + " "), HasSubstr("bytes of JSON"));
}

TEST(Request, BinarySizesMustAddUp) {
  const auto sized = [](std::string_view datatype, int64_t size) {
    return body_of(datatype, "[1,2]", fmt::format(R"("parameters":{{"binary_data_size":{}}})", size));
  };
  for (const char* padding : {"", " "})  // one of which misaligns the bytes
    EXPECT_THAT(input_of(DType::I16, sized("INT16", 4) + padding, "\x01\x02\xff\xff").to_ints(),
                ElementsAre(513, -1));
  EXPECT_THAT(refusal(DType::I16, sized("INT16", 4), "abc"), HasSubstr("3 bytes are left"));
  EXPECT_THAT(refusal(DType::I16, sized("INT16", 4), "abcde"), HasSubstr("1 bytes more"));
  EXPECT_THAT(refusal(DType::I16, sized("INT16", 3), "abc"), HasSubstr("takes 4 bytes"));
  EXPECT_THAT(refusal(DType::I16, sized("INT16", -4), "abcd"), HasSubstr("binary_data_size of -4"));
  EXPECT_THAT(refusal(DType::Bool, sized("BOOL", 2), "\x01\x02"), HasSubstr("value 1"));
  EXPECT_THAT(input_of(DType::I4, sized("INT8", 2), "\xf8\x07").to_ints(), ElementsAre(-8, 7));
  EXPECT_THAT(refusal(DType::I4, sized("INT8", 2), "\xf7\x07"), HasSubstr("value 0"));
  for (const char* length : {"", "3", "-1", "2x", "18446744073709551616"})
    EXPECT_THROW(parse_request(function_of(DType::I8), Bytes("{}"), length), Error) << length;
}

// Anything but an Error or a whole tensor fails the test, and so does a fault under the sanitisers.
TEST(Request, DamagedBodiesGiveATensorOrAnError) {
  const std::array<std::string, 2> seeds = {
      with_data("FP32", "[2,2]", "[[1,-2.5],[3e2,\"NaN\"]]"),
      body_of("FP32", "[0,2]", R"("parameters":{"binary_data_size":0})")};
  constexpr std::string_view kAlphabet = "[]{}\",:\\-.e0129 \xff";
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases every time
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string body = seeds[round % 2];
    for (size_t edits = 1 + random() % 3; edits > 0; --edits)
      body.replace(random() % body.size(), random() % 3, random() % 3,
                   kAlphabet[random() % kAlphabet.size()]);
    try {
      const Tensor tensor = input_of(DType::F32, body);
      EXPECT_EQ(tensor.rank(), 2) << body;
      ++accepted;
    } catch (const Error& error) {
      EXPECT_NE(error.what()[0], '\0');
    }
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace mlpk::serve
