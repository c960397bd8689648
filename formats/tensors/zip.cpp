#include "formats/tensors/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "formats/error.h"
#include "formats/file_limits.h"
#include "formats/suggest.h"

namespace mlpk {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr size_t kEndSize = 22;
constexpr size_t kEnd64LocatorSize = 20;
constexpr uint64_t kWide = 0xffffffff;  // in a 32-bit field: the value is in the zip64 extra field
constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
constexpr uint64_t kMaxDeflateRatio = 1032;  // the most that the format can reach

// Little-endian fields, with every read checked against the end.
class Cursor {
 public:
  Cursor(Bytes bytes, const std::string& origin) : bytes_(std::move(bytes)), origin_(origin) {}

  [[noreturn]] void damaged() const { fail("{} is a truncated or damaged zip file", origin_); }
  bool at_end() const { return position_ == bytes_.size(); }
  size_t position() const { return position_; }

  Bytes take(uint64_t size) {
    if (size > bytes_.size() - position_) damaged();
    position_ += size;
    return bytes_.slice(position_ - size, size);
  }

  uint64_t number(size_t size) {
    uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  void expect(std::string_view signature) {
    if (take(signature.size()).text() != signature) damaged();
  }

  void seek(uint64_t position) {
    position_ = 0;
    take(position);
  }

 private:
  Bytes bytes_;
  const std::string& origin_;
  size_t position_ = 0;
};

struct Entry {
  std::string name;
  uint64_t flags = 0;
  uint64_t method = 0;
  uint64_t crc = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
};

uint64_t crc_of(const Chunks& chunks) {
  uLong crc = 0;
  for (const Bytes& chunk : chunks) {
    if (chunk.size() > 0) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  }
  return crc;
}

// Leaves the cursor at the directory, and gives the number of its entries.
uint64_t find_directory(Cursor& cursor, std::string_view text) {
  const size_t end =
      text.size() < kEndSize ? std::string_view::npos : text.rfind(kEnd, text.size() - kEndSize);
  if (end == std::string_view::npos) cursor.damaged();
  if (end >= kEnd64LocatorSize && text.substr(end - kEnd64LocatorSize).starts_with(kEnd64Locator)) {
    cursor.seek(end - kEnd64LocatorSize + 8);
    cursor.seek(cursor.number(8));
    cursor.expect(kEnd64);
    cursor.take(28);  // the record's size, versions and disks
    const uint64_t count = cursor.number(8);
    cursor.take(8);  // the directory's size
    cursor.seek(cursor.number(8));
    return count;
  }
  cursor.seek(end + 10);
  const uint64_t count = cursor.number(2);
  cursor.take(4);  // the directory's size
  cursor.seek(cursor.number(4));
  return count;
}

Entry read_entry(Cursor& cursor, const std::string& origin) {
  Entry entry;
  cursor.expect(kDirectoryEntry);
  cursor.take(4);  // versions
  entry.flags = cursor.number(2);
  entry.method = cursor.number(2);
  cursor.take(4);  // time and date
  entry.crc = cursor.number(4);
  entry.packed_size = cursor.number(4);
  entry.size = cursor.number(4);
  const uint64_t name_size = cursor.number(2);
  const uint64_t extra_size = cursor.number(2);
  const uint64_t comment_size = cursor.number(2);
  cursor.take(8);  // disk and attributes
  entry.offset = cursor.number(4);
  entry.name = cursor.take(name_size).text();

  for (Cursor extras(cursor.take(extra_size), origin); !extras.at_end();) {
    const bool is_zip64 = extras.number(2) == 1;
    Cursor extra(extras.take(extras.number(2)), origin);
    for (uint64_t* field : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (is_zip64 && *field == kWide) *field = extra.number(8);
    }
  }
  cursor.take(comment_size);
  return entry;
}

// All sizes are checked before anything is inflated.
std::vector<Entry> read_directory(const Bytes& bytes, const std::string& origin) {
  Cursor cursor(bytes, origin);
  const uint64_t most = std::max(kAlwaysInflatedBytes, kMaxInflation * bytes.size());
  uint64_t packed = 0;
  uint64_t inflated = 0;
  std::vector<Entry> entries;
  for (uint64_t count = find_directory(cursor, bytes.text()); count > 0; --count) {
    if (entries.size() == kMaxMembers) fail("{} has more than {} members", origin, kMaxMembers);
    const Entry& entry = entries.emplace_back(read_entry(cursor, origin));
    // Members that overlap could have the same bytes read again and again.
    if (entry.packed_size > bytes.size() - packed) cursor.damaged();
    packed += entry.packed_size;
    if (entry.method != kDeflated) continue;
    if (entry.size > most - inflated) {
      fail(
          "{} has {} bytes, and would inflate to more than {}\n  write it with numpy.savez, which does not "
          "compress",
          origin, bytes.size(), most);
    }
    inflated += entry.size;
  }
  return entries;
}

// Gives nothing unless the stream is whole and has exactly `size` bytes.
std::optional<Bytes> inflate_all(const Bytes& packed, uint64_t size) {
  if (size / kMaxDeflateRatio > packed.size()) return std::nullopt;
  Bytes result = Bytes::zeros(size);
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(const_cast<std::byte*>(result.data()));
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, kWide);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, kWide);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool whole = status == Z_STREAM_END && stream.total_out == size;
  inflateEnd(&stream);
  return whole ? std::optional(result) : std::nullopt;
}

Member read_member(const Bytes& bytes, const Entry& entry, const std::string& origin) {
  if ((entry.flags & 1) != 0 || (entry.method != kStored && entry.method != kDeflated)) {
    fail("{} in {} is encrypted, or compressed by another method than deflate\n  write it with numpy.savez",
         quote(entry.name), origin);
  }
  Cursor cursor(bytes, origin);
  cursor.seek(entry.offset);
  cursor.expect(kLocalHeader);
  cursor.take(22);  // as in the directory
  const uint64_t name_size = cursor.number(2);
  cursor.take(name_size + cursor.number(2));
  const size_t offset = cursor.position();
  const Bytes packed = cursor.take(entry.packed_size);
  const std::optional<Bytes> content = entry.method == kStored ? packed : inflate_all(packed, entry.size);
  if (!content || crc_of({*content}) != entry.crc) fail("{} in {} is damaged", quote(entry.name), origin);
  return {entry.name, offset, *content};
}

struct Field {
  uint64_t value;
  int size;
};

std::string pack(std::initializer_list<Field> fields) {
  std::string text;
  for (const Field& field : fields) text.append(reinterpret_cast<const char*>(&field.value), field.size);
  return text;
}

}  // namespace

bool looks_like_zip(const Bytes& bytes) {
  return bytes.text().starts_with(kLocalHeader) || bytes.text().starts_with(kEnd) ||
         bytes.text().starts_with(kEnd64);
}

std::vector<Member> read_zip(const Bytes& bytes, const std::string& origin) {
  std::vector<Member> members;
  for (const Entry& entry : read_directory(bytes, origin))
    members.push_back(read_member(bytes, entry, origin));
  return members;
}

// Sizes and offsets always take the 64-bit form, so that there is one path for small and large files.
Chunks write_zip(const std::vector<NewMember>& members) {
  constexpr Field kVersion = {45, 2};
  constexpr Field kUtf8Names = {0x800, 2};
  constexpr Field kTimeAndDate = {0x00210000, 4};  // 1980-01-01
  Chunks chunks;
  std::string directory;
  uint64_t offset = 0;
  for (const NewMember& member : members) {
    if (member.path.size() > 0xffff)
      fail("a name of {} bytes is too long for a zip file", member.path.size());
    const uint64_t size = total_size(member.content);
    const std::string common =
        pack({kVersion, kUtf8Names, {kStored, 2}, kTimeAndDate, {crc_of(member.content), 4}}) +
        pack({{kWide, 4}, {kWide, 4}, {member.path.size(), 2}});
    const std::string sizes = pack({{size, 8}, {size, 8}});

    directory += fmt::format("{}{}{}{}{}{}{}{}", kDirectoryEntry, pack({kVersion}), common,
                             pack({{28, 2}, {0, 2}, {0, 8}, {kWide, 4}}), member.path,
                             pack({{1, 2}, {24, 2}}), sizes, pack({{offset, 8}}));
    chunks.emplace_back(fmt::format("{}{}{}{}{}{}", kLocalHeader, common, pack({{20, 2}}), member.path,
                                    pack({{1, 2}, {16, 2}}), sizes));
    offset += chunks.back().size() + size;
    chunks.insert(chunks.end(), member.content.begin(), member.content.end());
  }

  const uint64_t count = members.size();
  std::string end(kEnd64);
  end +=
      pack({{44, 8}, kVersion, kVersion, {0, 8}, {count, 8}, {count, 8}, {directory.size(), 8}, {offset, 8}});
  end += kEnd64Locator;
  end += pack({{0, 4}, {offset + directory.size(), 8}, {1, 4}});
  end += kEnd;
  const Field short_count = {std::min<uint64_t>(count, 0xffff), 2};
  end += pack({{0, 4}, short_count, short_count, {std::min<uint64_t>(directory.size(), kWide), 4}});
  end += pack({{std::min(offset, kWide), 4}, {0, 2}});
  chunks.emplace_back(directory + end);
  return chunks;
}

}  // namespace mlpk
