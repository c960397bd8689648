// An mlpack.yaml that has been read, and places in it for messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/text.h"
#include "packager/compose/generated/package_spec.h"

namespace mlpk::compose {

// A key or an item. It refers to its file, which must outlive it.
class Place {
 public:
  Place(const std::string& file, const value::Node& node) : file_(&file), node_(&node) {}

  // Each gives this place itself if there is no such member or item.
  Place operator[](std::string_view key) const;
  Place item(size_t index) const;

  bool has(std::string_view key) const { return node_->find(key) != nullptr; }

  // Those of a member, if there is one, in the file's order.
  std::vector<std::string> keys_of(std::string_view key) const;

  // "mlpack.yaml:3:5: message"
  std::string locate(std::string_view message) const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) const {
    throw Error(locate(fmt::vformat(format, fmt::make_format_args(arguments...))));
  }

  // Fails unless `names` has it: `SUBJECT no KIND "name"`, with suggestions.
  void check_name(const std::string& name, const std::vector<std::string>& names, std::string_view subject,
                  std::string_view kind) const;

  // Locates a message that was written for the command line: its flags become keys, and the place is that of
  // the first such key if this one has it.
  std::string locate_flags(std::string_view message) const;

  // Gives what `work` does, and does the above to an Error that it throws.
  template <class Work>
  auto around(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw Error(locate_flags(error.what()));
    }
  }

 private:
  const std::string* file_;
  const value::Node* node_;
};

// What stands for a flag of `mlpack build` in the file.
struct Key {
  std::string_view name;  // empty if nothing does
  bool is_map = false;    // the flag takes NAME=VALUE
};
Key key_for(std::string_view flag);

// The key for the first flag in a text that has one, or nothing.
std::string_view first_key_in(std::string_view text);

class SpecFile {
 public:
  // Fails with the line and the column.
  SpecFile(std::string path, const Notes& note);

  const std::string& path() const { return path_; }
  Place root() const { return {path_, root_}; }

  // A path in the file, as the process opens it.
  std::string resolve(const std::string& relative) const;

  // The same for a file or a folder that must exist.
  std::string existing(const std::string& relative, const Place& place) const;

  spec::PackageSpec spec;

 private:
  std::string path_;
  value::Node root_;
};

}  // namespace mlpk::compose
