#include <unistd.h>

#include "formats/base/sha256.h"
#include "tests/formats/in_folder.h"

namespace mlpk {
namespace {

using Output = InFolder;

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

// The example of FIPS 180-4.
TEST(Sha256, DoesNotDependOnChunks) {
  const std::string expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(sha256(Bytes("abc")), expected);
  EXPECT_EQ(sha256(Chunks{Bytes("a"), Bytes(), Bytes("bc")}), expected);
}

}  // namespace
}  // namespace mlpk
