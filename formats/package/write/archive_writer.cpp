// Writes the archives of archive.h. It is a file of its own, so that a program that only reads links none of
// libarchive's writers.
#include <archive.h>
#include <archive_entry.h>

#include <exception>
#include <functional>

#include "formats/base/error.h"
#include "formats/package/archive.h"

namespace mlpk {
namespace {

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

// After a failure, freeing alone would leak the writer's buffer.
int close_and_free(archive* handle) {
  archive_write_close(handle);
  return archive_write_free(handle);
}

std::vector<size_t> write_members(const std::vector<NewMember>& members, const Output& output) {
  Sink sink{output};
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), close_and_free);
  const auto check = [&](bool succeeded) {
    if (sink.failure) std::rethrow_exception(sink.failure);
    if (succeeded) return;
    const char* cause = archive_error_string(writer.get());
    bug("libarchive cannot write: {}", cause != nullptr ? cause : "unknown cause");
  };
  check(archive_write_set_format_pax_restricted(writer.get()) == ARCHIVE_OK);
  // GNU tar warns of attributes in libarchive's own spelling.
  check(archive_write_set_format_option(writer.get(), "pax", "xattrheader", "SCHILY") == ARCHIVE_OK);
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
    if (!member.sha256.empty())
      archive_entry_xattr_add_entry(entry.get(), kDigestAttribute, member.sha256.data(),
                                    member.sha256.size());
    // It warns of a path that the locale cannot spell, and stores its bytes.
    check(archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN);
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
