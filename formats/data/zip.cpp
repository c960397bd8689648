#include "formats/data/zip.h"

#include <zip.h>

#include <algorithm>

#include <utility>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"

namespace mlpk {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// All sizes are checked before anything is inflated.
std::vector<zip_stat_t> read_directory(zip_t* archive, uint64_t file_size, const std::string& origin) {
  const auto count = static_cast<size_t>(zip_get_num_entries(archive, 0));
  if (count > kMaxMembers) fail("{} has more than {} members", origin, kMaxMembers);
  const uint64_t most = std::max(kAlwaysInflatedBytes, kMaxInflation * file_size);
  uint64_t packed = 0;
  uint64_t inflated = 0;
  std::vector<zip_stat_t> entries(count);
  for (size_t i = 0; i < count; ++i) {
    const zip_stat_t& entry = entries[i];
    // Members that overlap could have the same bytes read again and again.
    if (zip_stat_index(archive, i, ZIP_FL_ENC_RAW, &entries[i]) != 0 || entry.comp_size > file_size - packed)
      fail("{} is a truncated or damaged zip file", origin);
    if (entry.size > most - inflated) {
      fail(
          "{} has {} bytes, and would inflate to more than {}\n  write it with numpy.savez, which does not "
          "compress",
          origin, file_size, most);
    }
    packed += entry.comp_size;
    inflated += entry.size;
  }
  return entries;
}

Member read_member(zip_t* archive, const zip_stat_t& entry, const std::string& origin) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, entry.index, 0),
                                                                zip_fclose);
  if (!file)
    fail("{} in {} cannot be read: {}\n  write it with numpy.savez", quote(entry.name), origin,
         zip_strerror(archive));
  const Bytes content = Bytes::zeros(entry.size);
  char excess = 0;  // reading past the end is what checks the CRC
  if (std::cmp_not_equal(zip_fread(file.get(), const_cast<std::byte*>(content.data()), entry.size),
                         entry.size) ||
      zip_fread(file.get(), &excess, 1) != 0)
    fail("{} in {} is damaged", quote(entry.name), origin);
  return {.path = entry.name, .content = content};
}

void add_member(zip_t* archive, const NewMember& member) {
  constexpr zip_uint16_t kFirstDate = 0x21;  // 1980-01-01
  std::vector<zip_buffer_fragment_t> pieces;
  for (const Bytes& chunk : member.content) {
    if (chunk.size() > 0)
      pieces.push_back({reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(chunk.data())), chunk.size()});
  }
  zip_source_t* source = zip_source_buffer_fragment(archive, pieces.data(), pieces.size(), 0);
  // libzip allows control characters only in a name that is not marked as UTF-8.
  const bool is_ascii = std::ranges::all_of(member.path, [](unsigned char c) { return c < 0x80; });
  const zip_int64_t index =
      zip_file_add(archive, member.path.c_str(), source, is_ascii ? ZIP_FL_ENC_CP437 : ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    fail("{} cannot be a name in a zip file: {}", quote(member.path.substr(0, 60)), zip_strerror(archive));
  }
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive, index, 0, kFirstDate, 0);
}

}  // namespace

bool looks_like_zip(const Bytes& bytes) {
  return bytes.text().starts_with("PK\3\4") || bytes.text().starts_with("PK\5\6") ||
         bytes.text().starts_with("PK\6\6");
}

std::vector<Member> read_zip(const Bytes& bytes, const std::string& origin) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const Archive archive(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    fail("{} is a truncated or damaged zip file, or a name in it has control characters", origin);
  }
  return mapped<Member>(read_directory(archive.get(), bytes.size(), origin),
                        [&](const zip_stat_t& entry) { return read_member(archive.get(), entry, origin); });
}

Chunks write_zip(const std::vector<NewMember>& members) {
  // libzip writes nothing for an empty archive, which is only the record that ends a directory.
  if (members.empty()) return {Bytes("PK\5\6" + std::string(18, '\0'))};
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> file(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Archive archive(zip_open_from_source(file.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::bad_alloc();
  zip_source_keep(file.get());
  for (const NewMember& member : members) add_member(archive.get(), member);
  if (zip_close(archive.get()) != 0) fail("cannot write a zip file: {}", zip_strerror(archive.get()));
  std::ignore = archive.release();

  zip_stat_t written;
  MLPK_ASSERT(zip_source_stat(file.get(), &written) == 0 && zip_source_open(file.get()) == 0);
  const Bytes bytes = Bytes::zeros(written.size);
  MLPK_ASSERT(std::cmp_equal(zip_source_read(file.get(), const_cast<std::byte*>(bytes.data()), bytes.size()),
                             bytes.size()));
  return {bytes};
}

}  // namespace mlpk
