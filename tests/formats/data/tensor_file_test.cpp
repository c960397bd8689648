#include <gmock/gmock.h>

#include "formats/base/error.h"
#include "formats/data/tensor_file.h"
#include "formats/package/test_vector.h"

namespace mlpk {
namespace {

using testing::HasSubstr;

TEST(TensorFile, EveryTypeSurvivesNpz) {
  for (const DTypeInfo& type : all_dtypes()) {
    const Tensor tensor = seeded_tensor(type.dtype, {.shape = {2, 3}, .low = -2, .high = 1});
    const std::vector<StoredTensor> written = {{"a/b: c", tensor}};
    const std::vector<StoredTensor> read = read_tensors(join(write_npz(written)), "t.npz");
    ASSERT_EQ(read.size(), 1);
    EXPECT_EQ(read[0].name, "a/b: c");
    EXPECT_TRUE(with_dtype(read[0], type.dtype) == tensor) << type.name;
  }
}

// Each read either fails with an Error or stays within the bytes, which the sanitisers watch.
TEST(TensorFile, TruncationIsRefusedAndChangedBytesAreHarmless) {
  const std::vector<StoredTensor> tensors = {{"x", Tensor::zeros(DType::F32, {2, 3})}};
  for (const Bytes& whole : {join(write_npy(tensors[0].tensor)), join(write_npz(tensors))}) {
    for (size_t i = 0; i < whole.size(); ++i) {
      EXPECT_THROW(read_tensors(Bytes(std::string(whole.text().substr(0, i))), "t.npy"), Error) << i;
      for (const char byte : {'\0', '9', '\xff'}) {
        std::string changed(whole.text());
        changed[i] = byte;
        try {
          for (const StoredTensor& stored : read_tensors(Bytes(changed), "t.npy")) {
            EXPECT_EQ(stored.tensor.to_doubles().size(), 6) << i;
          }
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), HasSubstr("t.npy"));
        }
      }
    }
  }
}

}  // namespace
}  // namespace mlpk
