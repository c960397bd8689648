#include "formats/oci/tar_layer.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <functional>
#include <memory>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::oci {
namespace {

// Against a small layer that would fill the disk.
constexpr int64_t kMostGrowth = 1000;

// Visits the .mlpk files by their last part, until `visit` gives true.
void for_each_package(const Bytes& layer, std::string_view origin,
                      const std::function<bool(const std::string&, archive*)>& visit) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_zstd(reader.get());
  int status = archive_read_open_memory(reader.get(), layer.data(), layer.size());
  int64_t room = kMostGrowth * std::ssize(layer);
  for (archive_entry* entry = nullptr; status == ARCHIVE_OK || status == ARCHIVE_WARN;) {
    status = archive_read_next_header(reader.get(), &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) break;
    if (archive_entry_size(entry) > room)
      fail("the layer of {} unpacks to more than {} times its size", origin, kMostGrowth);
    room -= archive_entry_size(entry);
    const std::string path = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    if (archive_entry_filetype(entry) == AE_IFREG && path_extension(path) == ".mlpk" &&
        visit(path.substr(path.rfind('/') + 1), reader.get()))
      return;
  }
  if (status != ARCHIVE_EOF) fail("the layer of {} is no tar, or is damaged", origin);
}

}  // namespace

bool is_tar_layer(const ContentDescriptor& layer) {
  // oras calls any file a tar, so that ending counts only in ModelPack's own types.
  const std::string& type = layer.mediaType;
  return type.ends_with("gzip") || type.ends_with("zstd") ||
         (type.starts_with("application/vnd.cncf.model.") && type.ends_with(".tar"));
}

void unpack_package(const Bytes& layer, std::string_view file_name, std::string_view origin, Spool& into) {
  std::vector<std::string> names;
  for_each_package(layer, origin, [&](const std::string& name, archive*) {
    names.push_back(name);
    return false;
  });
  if (names.empty()) fail("{} is not a package: its layer holds no .mlpk file", origin);
  if (names.size() > 1 && std::ranges::count(names, file_name) != 1) {
    fail("{} holds {} packages\n  choose one by giving -o a file of its name{}", origin, names.size(),
         list_line("packages", names));
  }
  for_each_package(layer, origin, [&](const std::string& name, archive* reader) {
    if (names.size() > 1 && name != file_name) return false;
    std::vector<std::byte> buffer(size_t{1} << 16);
    while (const la_ssize_t count = archive_read_data(reader, buffer.data(), buffer.size())) {
      if (count < 0) fail("the layer of {} is damaged", origin);
      into.write(std::span(buffer).first(count));
    }
    return true;
  });
}

}  // namespace mlpk::oci
