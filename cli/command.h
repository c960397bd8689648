// A command as data: its flags, its help and what it does. Only parser.cpp knows CLI11.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/text.h"

namespace mlpk::cli {

// A comparison ran and found a difference (exit 3). Its results are printed first; the message sums them up.
class Difference : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Value = std::optional<std::string>;
using Values = std::vector<std::string>;

struct Flag {
  std::string names;  // "-o,--output"; without a dash, a positional argument
  std::string value_name;
  std::string help;
  std::variant<bool*, Value*, Values*> into;  // a switch, a value, or one that may be repeated
  std::string group = "Options";
};

struct Command {
  std::string name;
  std::string summary;
  std::string usage;  // what follows the command's name
  std::vector<std::string> examples;
  std::vector<Flag> flags;    // they point into what `run` holds
  std::function<void()> run;  // throws to fail
};

// Adds flags that the help lists under one heading.
Command with_group(Command command, const std::string& group, std::vector<Flag> flags);

Command build_command();
Command completion_command();
Command diff_command();
Command extract_command();
Command image_command();
Command inspect_command();
Command link_command();
Command manual_command();
Command pull_command();
Command push_command();
Command run_command();
Command serve_command();
Command sign_command();
Command verify_command();

// Fills the command's flags. Gives the help text instead if the arguments ask for it.
std::optional<std::string> parse(const Command& command, const Values& arguments);

// For values of flags. `what` names the flag or argument in the UsageError.
const std::string& required(const Value& value, std::string_view what);
int64_t parse_size(const std::string& text, std::string_view flag);  // "4096", "64K", "64KiB", "2M"

// Whether the flag has the first of its two values.
std::optional<bool> is_first(const Value& text, std::string_view flag, const Values& choices);

// For a parser that also reads files, and so throws Error where a flag's value calls for UsageError.
template <class Parse>
auto as_usage(const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    misuse("{}", error.what());
  }
}

}  // namespace mlpk::cli
