// Output goes to a file with no name where the file system allows it, so that not even SIGKILL leaves
// anything behind. It gets a temporary name only to be renamed over its destination.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <set>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/paths.h"

namespace mlpk {
namespace {

// The temporary files and new folders that exist now. A folder sorts before what is in it.
struct Unfinished {
  std::recursive_mutex mutex;
  std::set<std::string> paths;
};

// Never destroyed, since a signal may arrive while the process exits.
Unfinished& unfinished() {
  static auto* const instance = new Unfinished;
  return *instance;
}

void keep(const std::string& path) { unfinished().paths.erase(path); }

void discard(const std::string& path) {
  const std::scoped_lock lock(unfinished().mutex);
  std::remove(path.c_str());
  keep(path);
}

[[noreturn]] void fail_to_write(const std::string& path) {
  fail("cannot write {}: {}", path, std::strerror(errno));
}

// Calls `create`, which returns whether it succeeded, with new names beside `destination` until one is free.
// Gives nothing, and leaves errno, if it fails for another reason.
template <class Create>
std::string claim_temporary_name(const std::string& destination, Create create) {
  static std::atomic<unsigned> count;
  const std::scoped_lock lock(unfinished().mutex);
  while (true) {
    std::string name = fmt::format("{}.mlpack-{}-{}.tmp", folder_of(destination), getpid(), count++);
    if (create(name)) {
      unfinished().paths.insert(name);
      return name;
    }
    if (errno != EEXIST) return {};
  }
}

// The S_IFMT bits of what is at a path, without following a link; 0 if there is nothing.
mode_t kind_at(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// A second name for what is at a path now, by which a replacement can be undone.
class Former {
 public:
  explicit Former(std::string path) : path_(std::move(path)) {
    backup_ = claim_temporary_name(
        path_, [&](const std::string& name) { return link(path_.c_str(), name.c_str()) == 0; });
    was_missing_ = backup_.empty() && errno == ENOENT;
  }
  ~Former() {
    if (!backup_.empty()) discard(backup_);
  }
  Former(const Former&) = delete;
  Former& operator=(const Former&) = delete;

  // Where the file system has no hard links, or fails again, the new file stays.
  void restore() const {
    if (was_missing_) unlink(path_.c_str());
    if (!backup_.empty()) std::rename(backup_.c_str(), path_.c_str());
  }

 private:
  std::string path_;
  std::string backup_;
  bool was_missing_ = false;
};

}  // namespace

OutputFile::OutputFile(std::string path, bool executable) : path_(std::move(path)) {
  if (path_.empty()) fail("the name of the file to write is empty");
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  const std::string real = resolved(path_);
  // /dev/stdout and /dev/fd/N are links to files that are already open, and that may have no name.
  const bool is_stdout = exists && kind_at(path_) == S_IFLNK && is_same_file(path_, "/proc/self/fd/1");
  if (is_stdout || (exists && (!S_ISREG(status.st_mode) || kind_at(real) == S_IFLNK))) {
    descriptor_ = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                            : open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_to_write(path_);
    return;
  }

  destination_ = real;
  // A private file that is replaced, as by signing it, stays private.
  const mode_t hidden = exists && (status.st_mode & S_IROTH) == 0 ? ~status.st_mode & 0077 : 0;
  const mode_t mode = (executable ? 0777 : 0666) & ~hidden;
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = open(folder_of(destination_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
  if (descriptor_ >= 0) return;
  temporary_ = claim_temporary_name(destination_, [&](const std::string& name) {
    descriptor_ = open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    return descriptor_ >= 0;
  });
  if (temporary_.empty()) fail_to_write(path_);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) discard(temporary_);
}

void OutputFile::write(std::span<const std::byte> bytes) { write_all(descriptor_, bytes, path_); }

void OutputFile::write(const Chunks& chunks) {
  for (const Bytes& chunk : chunks) write(chunk.span());
}

void OutputFile::commit() {
  close_under_temporary_name();
  rename_into_place();
}

void OutputFile::close_under_temporary_name() {
  // An old file gives way only to bytes that the disk has, since that may report a failure only now. Waiting
  // for every new file too would make extract ten times slower.
  if (kind_at(destination_) != 0 && fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write(path_);
  if (!destination_.empty() && temporary_.empty()) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    temporary_ = claim_temporary_name(destination_, [&](const std::string& name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    });
    if (temporary_.empty()) fail_to_write(path_);
  }
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to_write(path_);
}

void OutputFile::rename_into_place() {
  if (destination_.empty()) return;
  const std::scoped_lock lock(unfinished().mutex);
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to_write(path_);
  keep(std::exchange(temporary_, {}));
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  if (path_.empty()) fail("the name of the folder to write is empty");
  if (!path_.ends_with('/')) path_ += '/';
}

OutputFolder::~OutputFolder() {
  files_.clear();
  for (; !made_.empty(); made_.pop_back()) discard(made_.back());
}

void OutputFolder::make_folder(const std::string& path) {
  const std::scoped_lock lock(unfinished().mutex);
  if (mkdir(path.c_str(), 0777) == 0) {
    made_.push_back(path);
    unfinished().paths.insert(path);
    return;
  }
  const int cause = errno;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail("cannot make the folder {}: {}", path, std::strerror(cause));
  if (!S_ISDIR(status.st_mode)) fail("{} is a file, but a folder is expected", path);
}

void OutputFolder::add(const std::string& relative, const Chunks& content, bool executable) {
  if (!stays_inside(relative)) fail("\"{}\" would be written outside {}", relative, path_);
  const std::string path = path_ + relative;
  for (size_t end = 1; end <= path.size(); ++end) {
    if (end < path.size() && path[end] != '/') continue;
    const std::string part = path.substr(0, end);
    if (end > path_.size() && kind_at(part) == S_IFLNK) {
      fail("{} is a symbolic link, and nothing is written through one\n  remove it, or choose another folder",
           part);
    }
    if (end < path.size()) make_folder(part);
  }
  if (const mode_t kind = kind_at(path); kind != 0 && kind != S_IFREG)
    fail("{} is in the way, and is not a plain file\n  remove it, or choose another folder", path);
  files_.push_back(std::make_unique<OutputFile>(path, executable));
  files_.back()->write(content);
  files_.back()->close_under_temporary_name();
}

void OutputFolder::commit() {
  const std::scoped_lock lock(unfinished().mutex);
  std::deque<Former> replaced;
  try {
    for (const auto& file : files_) {
      replaced.emplace_back(file->destination_);
      file->rename_into_place();
    }
  } catch (const Error&) {
    for (replaced.pop_back(); !replaced.empty(); replaced.pop_back()) replaced.back().restore();
    throw;
  }
  for (; !made_.empty(); made_.pop_back()) keep(made_.back());
}

void write_file(const std::string& path, const Chunks& content) {
  OutputFile file(path);
  file.write(content);
  file.commit();
}

void abandon_outputs() {
  unfinished().mutex.lock();
  // Files come first, since their paths may have had links resolved, and then do not sort after their
  // folders.
  const std::set<std::string>& paths = unfinished().paths;
  for (const std::string& path : paths) unlink(path.c_str());
  for (auto path = paths.rbegin(); path != paths.rend(); ++path) rmdir(path->c_str());
}

}  // namespace mlpk
