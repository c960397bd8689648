#include <sys/resource.h>

#include <csignal>

#include "tests/formats/in_folder.h"

namespace mlpk {
namespace {

using Archive = InFolder;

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

}  // namespace
}  // namespace mlpk
