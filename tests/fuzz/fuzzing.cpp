#include "tests/fuzz/fuzzing.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace mlpk::fuzz {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "mlpk-fuzz-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) bug("cannot make {}", path_);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

std::string scratch_file(std::string_view name, const Bytes& content) {
  static const ScratchFolder folder;
  const std::string path = fmt::format("{}/{}", folder.path(), name);
  // A file that is written over in place makes some file systems wait for the disk.
  fs::remove(path);
  if (!(std::ofstream(path, std::ios::binary) << content.text() << std::flush)) bug("cannot write {}", path);
  return path;
}

}  // namespace mlpk::fuzz
