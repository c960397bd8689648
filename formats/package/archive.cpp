#include "formats/package/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <set>

#include <cerrno>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"

namespace mlpk {
namespace {

using Handle = std::unique_ptr<archive, int (*)(archive*)>;

std::string cause(const Handle& handle) {
  const char* text = archive_error_string(handle.get());
  return text != nullptr ? text : "unknown cause";
}

// A folder's path is checked like a file's, since a plain tar would make the folder.
std::string checked_path(archive_entry* entry, std::string_view origin) {
  const char* name = archive_entry_pathname(entry);
  std::string path = name != nullptr ? name : "";
  if (path.size() > kMaxMemberPathBytes) {
    fail("{} has a member whose path has {} bytes, and a path may have {}", origin, path.size(),
         kMaxMemberPathBytes);
  }
  const bool is_folder = archive_entry_filetype(entry) == AE_IFDIR;
  if (is_folder && path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (!stays_inside(path) && !(is_folder && path == "."))
    fail("{} has a member {} that is outside its folder", origin, quote(path));
  if ((!is_folder && archive_entry_filetype(entry) != AE_IFREG) || archive_entry_hardlink(entry) != nullptr ||
      archive_entry_sparse_count(entry) != 0) {
    fail("{} has a member {} that is not a plain file", origin, quote(path));
  }
  return path;
}

std::string stated_digest(archive_entry* entry) {
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
    if (size > 0 && std::string_view(name) == kDigestAttribute)
      return {static_cast<const char*>(value), size};
  }
  return {};
}

// No folder can hold both "a" and "a/b".
void refuse_files_in_files(const std::set<std::string>& paths, std::string_view origin) {
  for (const std::string& path : paths) {
    const std::string folder = path + '/';
    const auto inner = paths.lower_bound(folder);
    if (inner != paths.end() && inner->starts_with(folder))
      fail("{} has a member {} inside its member {}, which is a file", origin, quote(*inner), quote(path));
  }
}

}  // namespace

bool looks_like_archive(const Bytes& bytes) {
  return bytes.size() >= kArchiveBlock && bytes.text().substr(257).starts_with("ustar");
}

std::vector<Member> read_archive(const Bytes& bytes, std::string_view origin) {
  if (!looks_like_archive(bytes)) fail("{} is not a tar archive", origin);
  const Handle reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) {
    fail("{} is damaged: {}", origin, cause(reader));
  }

  std::vector<Member> members;
  std::set<std::string> paths;
  while (true) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) break;
    // A path that the locale cannot spell keeps its bytes, which are what a manifest lists.
    const bool is_unspelled = status == ARCHIVE_WARN && archive_errno(reader.get()) == EILSEQ;
    if (status != ARCHIVE_OK && !is_unspelled) fail("{} is damaged: {}", origin, cause(reader));
    const std::string path = checked_path(entry, origin);
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    if (!paths.insert(path).second) fail("{} has a duplicate member {}", origin, quote(path));
    if (paths.size() > kMaxMembers) fail("{} has more than {} members", origin, kMaxMembers);

    const auto offset = static_cast<size_t>(archive_filter_bytes(reader.get(), 0));
    const auto size = static_cast<size_t>(archive_entry_size(entry));
    if (offset > bytes.size() || size > bytes.size() - offset) {
      fail("{} is truncated: it ends within {}\n  copy or download it again", origin, quote(path));
    }
    members.push_back({path, offset, bytes.slice(offset, size), stated_digest(entry)});
  }
  refuse_files_in_files(paths, origin);
  return members;
}

}  // namespace mlpk
