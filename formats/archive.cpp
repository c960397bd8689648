#include "formats/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <exception>
#include <functional>
#include <set>

#include "formats/error.h"
#include "formats/suggest.h"

// The tar writer calls this to refuse a socket. libarchive defines it beside a table of all its formats, so
// its own definition would link every compressor, a cipher and an XML library.
extern "C" [[gnu::weak]] void __archive_write_entry_filetype_unsupported(archive* handle,
                                                                         archive_entry* /*entry*/,
                                                                         const char* format) {
  archive_set_error(handle, -1, "the %s format cannot hold this kind of file", format);
}

namespace mlpk {
namespace {

using Handle = std::unique_ptr<archive, int (*)(archive*)>;

std::string cause(const Handle& handle) {
  const char* text = archive_error_string(handle.get());
  return text != nullptr ? text : "unknown cause";
}

// Takes a piece of the archive. Unless that is a slice of a member's content, it lasts only for the call.
using Output = std::function<void(const Bytes& piece, bool is_content)>;

struct Sink {
  const Output& output;
  Bytes content;  // the chunk that is being written
  size_t position = 0;
  std::exception_ptr failure;
};

la_ssize_t write_to_sink(archive* /*handle*/, void* context, const void* data, size_t size) {
  Sink& sink = *static_cast<Sink*>(context);
  if (sink.failure) return -1;
  try {
    const bool is_content = data == sink.content.data() && size <= sink.content.size();
    sink.output(is_content ? sink.content.slice(0, size) : Bytes::borrow(data, size), is_content);
  } catch (...) {
    sink.failure = std::current_exception();
    return -1;
  }
  sink.position += size;
  return static_cast<la_ssize_t>(size);
}

std::vector<size_t> write_members(const std::vector<NewMember>& members, const Output& output) {
  Sink sink{output};
  const Handle writer(archive_write_new(), archive_write_free);
  const auto check = [&](bool succeeded) {
    if (sink.failure) std::rethrow_exception(sink.failure);
    if (!succeeded) bug("libarchive cannot write: {}", cause(writer));
  };
  check(archive_write_set_format_pax_restricted(writer.get()) == ARCHIVE_OK);
  // Without blocking, content goes to the sink from where it lies.
  check(archive_write_set_bytes_per_block(writer.get(), 0) == ARCHIVE_OK);
  check(archive_write_open(writer.get(), &sink, nullptr, write_to_sink, nullptr) == ARCHIVE_OK);

  std::vector<size_t> offsets;
  for (const NewMember& member : members) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), member.path.c_str());
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(total_size(member.content)));
    const bool is_folder = member.path.ends_with('/');
    archive_entry_set_filetype(entry.get(), is_folder ? AE_IFDIR : AE_IFREG);
    archive_entry_set_perm(entry.get(), is_folder || member.executable ? 0755 : 0644);
    // 2000-01-01, because tar and make complain about a time of zero.
    archive_entry_set_mtime(entry.get(), 946684800, 0);
    check(archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK);
    offsets.push_back(sink.position);
    for (const Bytes& chunk : member.content) {
      Bytes& rest = sink.content;
      for (rest = chunk; rest.size() > 0;) {
        const la_ssize_t count = archive_write_data(writer.get(), rest.data(), rest.size());
        check(count > 0);
        rest = rest.slice(count, rest.size() - count);
      }
    }
    check(archive_write_finish_entry(writer.get()) == ARCHIVE_OK);
  }
  check(archive_write_close(writer.get()) == ARCHIVE_OK);
  return offsets;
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
  std::set<std::string> seen;
  while (true) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) return members;
    if (status != ARCHIVE_OK) fail("{} is damaged: {}", origin, cause(reader));
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;

    const char* name = archive_entry_pathname(entry);
    const std::string path = name != nullptr ? name : "";
    if (!stays_inside(path)) fail("{} has a member {} that is outside its folder", origin, quote(path));
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
        archive_entry_sparse_count(entry) != 0) {
      fail("{} has a member {} that is not a plain file", origin, quote(path));
    }
    if (!seen.insert(path).second) fail("{} has a duplicate member {}", origin, quote(path));

    const auto offset = static_cast<size_t>(archive_filter_bytes(reader.get(), 0));
    const auto size = static_cast<size_t>(archive_entry_size(entry));
    if (offset > bytes.size() || size > bytes.size() - offset) {
      fail("{} is truncated: it ends within {}\n  copy or download it again", origin, quote(path));
    }
    members.push_back({path, offset, bytes.slice(offset, size)});
  }
}

void write_archive(const std::vector<NewMember>& members, OutputFile& file) {
  write_members(members, [&](const Bytes& piece, bool /*is_content*/) { file.write(piece.span()); });
}

Chunks archive_chunks(const std::vector<NewMember>& members) {
  Chunks chunks;
  write_members(members, [&](const Bytes& piece, bool is_content) {
    chunks.push_back(is_content ? piece : Bytes(std::string(piece.text())));
  });
  return chunks;
}

std::vector<size_t> archive_offsets(const std::vector<NewMember>& members) {
  return write_members(members, [](const Bytes& /*piece*/, bool /*is_content*/) {});
}

}  // namespace mlpk
