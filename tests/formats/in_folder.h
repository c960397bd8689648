// A test with an empty folder of its own.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "formats/base/error.h"
#include "formats/package/archive.h"

namespace mlpk {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

inline Chunks text(const std::string& content) { return {Bytes(content)}; }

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

}  // namespace mlpk
