#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <limits>

#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/data/tensor_file.h"
#include "formats/package/archive.h"
#include "formats/package/test_vector.h"
#include "formats/tensor/compare.h"

namespace mlpk {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Chunks text(const std::string& content) { return {Bytes(content)}; }

class InFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::vector<std::string> listing() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      names.push_back(entry.path().lexically_relative(folder_));
    }
    std::ranges::sort(names);
    return names;
  }

  Bytes archive_of(const std::vector<NewMember>& members) const {
    OutputFile file(path("archive"));
    write_archive(members, file);
    file.commit();
    return map_file(path("archive"));
  }

 private:
  std::string folder_ = testing::TempDir() + "mlpk-XXXXXX";
};

using Output = InFolder;
using Archive = InFolder;

TEST_F(Output, ReplacesTheOldFileOnlyOnCommit) {
  write_file(path("a"), text("old"));
  const Bytes opened_before = map_file(path("a"));
  OutputFile(path("a")).write(text("abandoned"));
  OutputFile file(path("a"));
  file.write(text("new"));
  EXPECT_EQ(map_file(path("a")).text(), "old");
  file.commit();
  EXPECT_EQ(map_file(path("a")).text(), "new");
  EXPECT_EQ(opened_before.text(), "old");
  EXPECT_THAT(listing(), ElementsAre("a"));
}

TEST_F(Output, KeepsALinkAndReplacesWhatItPointsTo) {
  write_file(path("real"), text("old"));
  fs::create_symlink("real", path("link"));
  write_file(path("link"), text("new"));
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(map_file(path("real")).text(), "new");
}

TEST_F(Output, FolderAppearsWholeOrNotAtAll) {
  OutputFolder(path("x/y")).add("z/file", text("1"));
  EXPECT_THAT(listing(), IsEmpty());
  OutputFolder folder(path("x/y"));
  folder.add("z/file", text("1"));
  EXPECT_FALSE(fs::exists(path("x/y/z/file")));
  folder.commit();
  EXPECT_THAT(listing(), ElementsAre("x", "x/y", "x/y/z", "x/y/z/file"));
}

TEST_F(Output, FolderRefusesPathsThatLeaveIt) {
  fs::create_directories(path("in"));
  fs::create_directories(path("out"));
  fs::create_symlink("../out", path("in/link"));
  for (const char* relative : {"../out/a", "a/../../b", "", "a//b", "link/a", "link"}) {
    EXPECT_THROW(OutputFolder(path("in")).add(relative, text("1")), Error) << relative;
  }
  EXPECT_THAT(listing(), ElementsAre("in", "in/link", "out"));
}

TEST_F(Output, AbandoningRemovesWhatIsNotCommitted) {
  const auto die_with_work_in_progress = [&] {
    OutputFolder folder(path("x"));
    folder.add("y/file", text("1"));
    abandon_outputs();
    _exit(0);
  };
  EXPECT_EXIT(die_with_work_in_progress(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(listing(), IsEmpty());
}

TEST_F(Archive, AWriteThatFailsAtAnyPointKeepsTheOldFile) {
  const std::vector<NewMember> members = {{"a", text(std::string(700, 'a'))}, {"b", text("b")}};
  const size_t size = archive_of(members).size();
  write_file(path("archive"), text("old"));
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  size_t failures = 0;
  for (size_t allowed = 0; allowed < size; ++allowed) {
    const rlimit lowered = {allowed, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
    try {
      archive_of(members);
    } catch (const Error&) {
      ++failures;
    }
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(failures, size);
  EXPECT_EQ(map_file(path("archive")).text(), "old");
  EXPECT_THAT(listing(), ElementsAre("archive"));
}

TEST_F(Archive, MembersAreReadInPlaceAtThePredictedOffsets) {
  const std::vector<NewMember> members = {{"empty", {}},
                                          {std::string(300, 'n'), text("long name")},
                                          {"dir/pieces", {Bytes("ab"), Bytes::zeros(600), Bytes("c")}}};
  const Bytes bytes = archive_of(members);
  const std::vector<Member> read = read_archive(bytes, "t");
  ASSERT_EQ(read.size(), members.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].path, members[i].path);
    EXPECT_EQ(read[i].content.text(), join(members[i].content).text());
    EXPECT_EQ(read[i].content.data(), bytes.data() + archive_offsets(members)[i]);
  }
}

TEST_F(Archive, RefusesDuplicatesEscapesAndTruncation) {
  const auto refusal = [](const char* words) { return ThrowsMessage<Error>(HasSubstr(words)); };
  EXPECT_THAT([&] { read_archive(archive_of({{"a", {}}, {"a", {}}}), "t"); }, refusal("duplicate"));
  EXPECT_THAT([&] { read_archive(archive_of({{"../a", {}}}), "t"); }, refusal("outside"));
  EXPECT_THAT([&] { read_archive(archive_of({{"/a", {}}}), "t"); }, refusal("outside"));
  EXPECT_THAT([&] { read_archive(archive_of({{"a", {Bytes::zeros(900)}}}).slice(0, 1024), "t"); },
              refusal("truncated"));
}

// The example of FIPS 180-4.
TEST(Sha256, DoesNotDependOnChunks) {
  const std::string expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(sha256(Bytes("abc")), expected);
  EXPECT_EQ(sha256(Chunks{Bytes("a"), Bytes(), Bytes("bc")}), expected);
}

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

// Packages hold only the seed, so these values can never change. From seed 0, SplitMix64's published first
// outputs are 0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4 and 0x06c45d188009454f.
TEST(TestVector, SeededValuesAreFixed) {
  EXPECT_THAT(seeded_tensor(DType::U16, {.shape = {3}, .high = 65535}).to_ints(),
              ElementsAre(0xe220, 0x6e78, 0x06c4));
  EXPECT_EQ(seeded_tensor(DType::F64, {.shape = {}, .high = 1}).as_double(0),
            static_cast<double>(0xe220a8397b1dcdaf >> 11) * 0x1p-53);
}

TEST(TestVector, ToleranceIsAShareOfTheLargestValue) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto differs = [](DType dtype, const std::vector<double>& actual,
                          const std::vector<double>& expected) {
    return find_difference(Tensor::from_doubles(dtype, {2}, actual),
                           Tensor::from_doubles(dtype, {2}, expected), {.share = 0.01})
        .has_value();
  };
  EXPECT_FALSE(differs(DType::F32, {100, 0.9}, {100, 0}));
  EXPECT_TRUE(differs(DType::F32, {100, 1.1}, {100, 0}));
  EXPECT_FALSE(differs(DType::F32, {kNan, kInfinity}, {kNan, kInfinity}));
  EXPECT_TRUE(differs(DType::F32, {kNan, 1}, {1, 1}));
  EXPECT_TRUE(differs(DType::F32, {kInfinity, 2}, {kInfinity, 1}));
  EXPECT_FALSE(differs(DType::U8, {200, 1}, {200, 0}));
  EXPECT_TRUE(differs(DType::I64, {200, 1}, {200, 0}));
}

TEST(TestVector, AFewHugeValuesDoNotWidenTheTolerance) {
  const auto scale = [](const std::vector<double>& values) {
    return scale_of(Tensor::from_doubles(DType::F32, {std::ssize(values)}, values));
  };
  EXPECT_EQ(scale({2, -3, 4, 0}), 4);
  EXPECT_EQ(scale({-1e9, 2, 3, 4}), 4);
  EXPECT_EQ(scale({-1e9, -1e9, -1e9, 2}), 2);
  EXPECT_EQ(scale({-3e38, -1e4, 2, 3, 4}), 4);
  EXPECT_EQ(scale({-1e9, 0, 0}), 1);
  EXPECT_EQ(scale({0.5, 0x1p-30, 0x1p-30}), 0.5);
}

}  // namespace
}  // namespace mlpk
