#include "formats/onnx/external_data.h"

#include <algorithm>
#include <filesystem>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::onnx {
namespace {

namespace fs = std::filesystem;

bool holds(const fs::path& folder, const fs::path& file) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

// Download caches make the model and its data links into one store, so the folder that the model really
// lies in counts as its folder too.
fs::path confined(const fs::path& model, const fs::path& data, const std::string& location) {
  std::error_code error;
  if (!fs::is_regular_file(model, error))
    fail("it has the external data {}, so it must be a file in a folder, and no pipe", quote(location));
  const fs::path real = fs::canonical(data, error);
  if (error) {
    fail("its external data {} cannot be opened: {}\n  keep that file beside the model",
         printable(data.string()), error.message());
  }
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  if (!holds(folder, real) && !holds(fs::canonical(model, error).parent_path(), real)) {
    fail("its external data {} is a link that leaves the model's folder\n  copy the file there",
         quote(location));
  }
  if (!fs::is_regular_file(real, error)) fail("its external data {} is not a regular file", quote(location));
  return real;
}

}  // namespace

Bytes ExternalData::read(const std::string& location, uint64_t offset, uint64_t length) {
  const std::string relative = fs::path(location).lexically_normal().string();
  if (!stays_inside(relative)) fail("its external data {} is not within the model's folder", quote(location));

  const std::string path = (fs::path(model_path_).parent_path() / relative).string();
  const std::string real = confined(model_path_, path, location);
  if (!files_.contains(real)) {
    size_ +=
        static_cast<int64_t>(files_.emplace(real, File{path, map_file(real)}).first->second.bytes.size());
  }
  const Bytes& file = files_.at(real).bytes;
  if (offset > file.size() || length > file.size() - offset) {
    fail("it needs {} bytes at offset {} of {}, which has only {}", length, offset, printable(path),
         file.size());
  }
  return file.slice(offset, length);
}

std::vector<std::string> ExternalData::paths() const {
  auto paths = mapped<std::string>(files_, [](const auto& file) { return file.second.path; });
  std::ranges::sort(paths);
  return paths;
}

}  // namespace mlpk::onnx
