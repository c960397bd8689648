// Other programs, as children of this one.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace mlpk {

struct Child {
  std::vector<std::string> words;  // a first one without a slash is looked for on the PATH
  std::optional<std::vector<std::string>> environment;  // in place of ours
  std::optional<pid_t> group;                           // to join in place of ours; 0 for a new one
  bool drops_errors = false;                            // its standard error
};

// With those descriptors as its standard input and output. Gives -1, with errno set, if it cannot start.
pid_t start_child(const Child& child, int input, int output);

struct Finished {
  int error = 0;   // the errno, if it could not start
  int status = 0;  // as waitpid() gives it
  std::string output;
};

// `input` must fit a pipe.
Finished run_child(const Child& child, const std::string& input = "");

}  // namespace mlpk
