#include "formats/package/descriptor.h"

#include <gtest/gtest.h>

#include "formats/base/error.h"

namespace mlpk {
namespace {

manifest::Descriptor example(const std::string& name) {
  const manifest::Port port{.name = "a \"b\"\n", .shape = {int64_t{2}}, .max_shape = {2}};
  return {.name = name, .target = "x86-64", .functions = {{.name = "predict", .inputs = {port}}}};
}

std::vector<manifest::Descriptor> find_in(std::string text) {
  return find_descriptors(Bytes(std::move(text)), "app");
}

TEST(Descriptor, IsFoundAmongOtherBytesOnceForEachPackage) {
  const std::string a = encode_descriptor(example("a"));
  const std::string b = encode_descriptor(example("b"));
  const std::string tag_alone = a.substr(0, a.find(' ') + 1);
  EXPECT_EQ(find_in(b + std::string(9, '\0') + tag_alone + a + "\x89" + b + tag_alone),
            (std::vector{example("a"), example("b")}));
  EXPECT_TRUE(find_in("").empty());
  EXPECT_THROW(read_descriptors(Bytes(tag_alone), "app"), Error);
}

TEST(Descriptor, IsNeverReadWhenAlteredOrCutShort) {
  const std::string whole = encode_descriptor(example("a"));
  for (size_t position = 0; position < whole.size(); ++position) {
    std::string altered = whole;
    altered[position] ^= 1;
    EXPECT_THROW(read_descriptors(Bytes(altered), "app"), Error) << position;
    EXPECT_THROW(read_descriptors(Bytes(whole.substr(0, position)), "app"), Error) << position;
  }
}

TEST(Descriptor, OfANewerFormatIsRefused) {
  manifest::Descriptor newer = example("a");
  newer.format_version = manifest::kFormatVersion + 1;
  EXPECT_THROW(find_in(encode_descriptor(newer)), Error);
}

}  // namespace
}  // namespace mlpk
