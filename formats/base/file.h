// Reading files in place, and writing them so that a reader sees the old file or the new one, whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk {

// Read-only bytes, and whatever keeps them alive. Copies and slices share them.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const std::byte> data, size_t size) : data_(std::move(data)), size_(size) {}
  explicit Bytes(std::string text);

  // For memory that the caller keeps alive.
  static Bytes borrow(const void* data, size_t size);
  static Bytes zeros(size_t size);

  const std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  const std::shared_ptr<const std::byte>& shared() const { return data_; }
  std::span<const std::byte> span() const { return {data(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }

  // The range must lie within these bytes.
  Bytes slice(size_t offset, size_t size) const;

 private:
  std::shared_ptr<const std::byte> data_;
  size_t size_ = 0;
};

// A file's content as consecutive pieces, so that large parts are written from where they already lie.
using Chunks = std::vector<Bytes>;

size_t total_size(const Chunks& chunks);
Bytes join(const Chunks& chunks);

// Maps a regular file, and reads anything else (a pipe) to its end. Fails with the path and the cause.
Bytes map_file(const std::string& path);

// The same as a copy that starts on a page, for bytes that are checked first and used later.
Bytes read_file(const std::string& path);

// For a descriptor that is already open. `what` names it in a message. Reading stops once it has `enough`.
Bytes read_all(int descriptor, const std::string& what, size_t enough = SIZE_MAX);
void write_all(int descriptor, std::span<const std::byte> bytes, const std::string& what);

// "models/a.b.onnx" has the stem "a.b" and the extension ".onnx", which is given in lower case.
std::string path_stem(std::string_view path);
std::string path_extension(std::string_view path);

// A file that appears at its path only on commit(). Until then an older file there is untouched, and
// destruction leaves nothing behind. A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path, bool executable = false);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(const Chunks& chunks);
  void commit();

 private:
  friend class OutputFolder;
  void close_under_temporary_name();
  void rename_into_place();

  std::string path_;
  std::string destination_;  // the path with links resolved; empty for a device or a pipe
  std::string temporary_;    // empty while the file has no name
  int descriptor_ = -1;
};

// Files under one folder, which all appear on commit(). Without it, the folders made for them go too.
class OutputFolder {
 public:
  explicit OutputFolder(std::string path);
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  // Fails if `relative` would leave the folder, by its spelling or through a symbolic link.
  void add(const std::string& relative, const Chunks& content, bool executable = false);
  void commit();

 private:
  void make_folder(const std::string& path);

  std::string path_;
  std::vector<std::string> made_;
  std::vector<std::unique_ptr<OutputFile>> files_;
};

void write_file(const std::string& path, const Chunks& content);

// Whether a path is relative, and has no empty, "." or ".." part, backslash or control character.
bool stays_inside(std::string_view relative);

// For a process that is about to die of a signal: waits for a commit in progress, removes everything
// uncommitted, and makes other threads block at their next output. Call it from a thread, not a handler.
void abandon_outputs();

}  // namespace mlpk
