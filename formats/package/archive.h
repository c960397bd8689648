// Plain uncompressed tar files. The same members give the same bytes: no time, owner or host is recorded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/base/file.h"

namespace mlpk {

// A member's content starts at a multiple of this.
constexpr size_t kArchiveBlock = 512;

// The extended attribute that holds a member's `sha256`. Other tar programs pass over it.
inline constexpr char kDigestAttribute[] = "user.mlpk.sha256";

struct Member {
  std::string path;
  size_t offset = 0;   // of its content within the archive
  Bytes content;       // a slice of the archive
  std::string sha256;  // what its header says of the content, if anything
};

struct NewMember {
  std::string path;  // one that ends in a slash is a folder
  Chunks content;
  bool executable = false;
  std::string sha256;  // goes into its header, unless it is empty
};

bool looks_like_archive(const Bytes& bytes);

// The files of an archive, in order, without copying them. `origin` names the archive in messages. Fails on
// damage, on a duplicate, on a path that leaves the archive's folder, and on links, devices and sparse files.
std::vector<Member> read_archive(const Bytes& bytes, std::string_view origin);

void write_archive(const std::vector<NewMember>& members, OutputFile& file);

// What write_archive() would write. The members' content is shared, and not copied.
Chunks archive_chunks(const std::vector<NewMember>& members);

// Where write_archive() would put each member's content.
std::vector<size_t> archive_offsets(const std::vector<NewMember>& members);

}  // namespace mlpk
