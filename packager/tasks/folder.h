// The files of a task: those that were named, and those that its folder has under the usual names.
#pragma once

#include <map>
#include <optional>

#include "formats/data/settings.h"
#include "packager/tasks/task.h"

namespace mlpk::tasks {

struct ModelFiles {
  std::string model;  // the decoder, if there is an encoder. Empty if the folder has no weights at all
  std::string encoder;
  std::string first_step;  // of a decoder that comes as two files: the one that takes no cache
};

class Folder {
 public:
  // Records in `task` what is read.
  Folder(const Request& request, Task& task) : request_(request), task_(task) {}

  const spec::TaskSpec& spec() const { return request_.spec; }
  const Request& request() const { return request_; }
  void note(const std::string& text) const;

  // Fails with the command that exports them, if the weights are in another format.
  const ModelFiles& models();
  const import::Nameable& names_in(const std::string& model);

  using Bind = decltype(import::Options::bind);
  ir::Graph import(const std::string& model, Bind bind);

  // Absent if there is no such file, unless it is `needed`.
  Settings settings(const std::string& name, bool needed = false);
  std::optional<std::string> text(const std::string& name);
  bool has(const std::string& name) const { return !path_of(name).empty(); }

  // Fails with a message that ends in the command for this folder.
  [[noreturn]] void ask_for_export(const std::string& problem);

 private:
  std::string path_of(const std::string& name) const;
  ModelFiles find_models();

  const Request& request_;
  Task& task_;
  std::optional<ModelFiles> models_;
  std::map<std::string, import::Nameable> names_;
  std::map<std::string, Settings> settings_;
};

}  // namespace mlpk::tasks
