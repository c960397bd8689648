#include "formats/base/paging.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "formats/base/file.h"

namespace mlpk {
namespace {

constexpr size_t kMegabyte = size_t{1} << 20;

bool lies_in_a_file(const std::byte* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    const auto number = reinterpret_cast<uintptr_t>(address);
    if (begin <= number && number < end) return line.find('/') != std::string::npos;
  }
  return false;
}

// Nothing here is touched but a few pages, so the large sizes cost little.
class Paging : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  Bytes model_of(size_t size) const {
    write_file(path, {});
    std::filesystem::resize_file(path, size);
    return map_file(path);
  }

  std::string path = ::testing::TempDir() + "paging-" + std::to_string(getpid());
};

TEST_F(Paging, ASmallModelStaysOnTheHeap) {
  const Pager pager(path);
  const Bytes model = model_of(kMegabyte);
  EXPECT_FALSE(lies_in_a_file(allocate_zeros(kLeastHeap + 1).get()));
}

TEST_F(Paging, CopiesBeyondTheFirstLieInFilesAndOutliveThePager) {
  std::optional<Pager> pager(path);
  const Bytes model = model_of(256 * kMegabyte);
  std::shared_ptr<std::byte> first = allocate_zeros(kLeastHeap);
  EXPECT_FALSE(lies_in_a_file(first.get()));

  const std::vector<size_t> sizes = {kMegabyte + 1, 100'000, 63 * kMegabyte, 65 * kMegabyte, 100'000};
  std::vector<std::shared_ptr<std::byte>> blocks;
  for (const size_t size : sizes) {
    std::byte* block = blocks.emplace_back(allocate_zeros(size)).get();
    EXPECT_TRUE(lies_in_a_file(block));
    EXPECT_EQ(block[0] | block[size - 1], std::byte{0});
    block[0] = block[size - 1] = static_cast<std::byte>(blocks.size());
  }
  first.reset();
  EXPECT_FALSE(lies_in_a_file(allocate_zeros(kMegabyte).get()));

  pager.reset();
  blocks[0].reset();
  for (size_t i = 1; i < sizes.size(); ++i) {
    EXPECT_EQ(blocks[i].get()[0], static_cast<std::byte>(i + 1));
    EXPECT_EQ(blocks[i].get()[sizes[i] - 1], static_cast<std::byte>(i + 1));
  }
}

TEST_F(Paging, WithoutAFolderToWriteInTheHeapServes) {
  const Pager pager(path + "-missing/model.mlpk");
  const Bytes model = model_of(256 * kMegabyte);
  const std::shared_ptr<std::byte> block = allocate_zeros(kLeastHeap + 1);
  ASSERT_NE(block, nullptr);
  EXPECT_FALSE(lies_in_a_file(block.get()));
}

}  // namespace
}  // namespace mlpk
