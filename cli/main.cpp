// Finds the command, runs it, and turns its failure into a message and an exit status.
#include <new>
#include <system_error>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/program.h"
#include "cli/signals.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "mlpk/loader.hpp"

namespace mlpk::cli {
namespace {

enum ExitStatus : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2, kDiffers = 3, kBug = 70 };

std::string overview(const std::vector<Command>& commands) {
  Rows rows;
  for (const Command& command : commands) rows.push_back({command.name, command.summary});
  return fmt::format(
      "{1}\n\n"
      "Usage: {0} COMMAND [ARGUMENTS]\n"
      "       {0} COMMAND --help\n"
      "       {0} --version\n\n"
      "Commands:\n{2}\n"
      "Examples:\n"
      "  {3}\n"
      "  {0} run digits.mlpk -i sample.npy\n",
      program().name, program().summary, table(rows, "<<"), commands[0].examples[0]);
}

std::string indented(std::string text) {
  for (size_t at = 0; at < text.size(); at = text.find('\n', at) + 1) {
    if (text[at] != '\n') text.insert(at, "  ");
  }
  return text;
}

// Examples are written for the full command.
std::vector<Command> own_commands() {
  constexpr std::string_view kWritten = "mlpack";
  std::vector<Command> commands = program().commands();
  for (Command& command : commands) {
    for (std::string& example : command.examples) {
      if (example.starts_with(kWritten)) example.replace(0, kWritten.size(), program().name);
    }
  }
  return commands;
}

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  if (const Command* command = find_named(commands, name)) return *command;
  const Values names = names_of(commands);
  if (name.starts_with('-')) {
    const Values flags = {"--help", "--version"};
    misuse("there is no flag {} before a command{}\n  commands: {}", quote(name), did_you_mean(name, flags),
           joined(names));
  }
  misuse("there is no command {}{}{}", quote(name), suggest_and_list(name, names, "commands"),
         program().lacks);
}

void dispatch(Values arguments) {
  const std::vector<Command> commands = own_commands();
  if (arguments.empty()) misuse("the command is missing\n\n{}", indented(overview(commands)));
  if (arguments[0] == "--version") return print(fmt::format("{} " MLPK_VERSION "\n", program().name));
  if (arguments[0] == "--help" || arguments[0] == "-h" || arguments[0] == "help") {
    if (arguments.size() == 1) return print(overview(commands));
    arguments = {arguments[1], "--help"};
  }

  const Command& command = find_command(commands, arguments[0]);
  try {
    if (const auto help = parse(command, {arguments.begin() + 1, arguments.end()})) return print(*help);
    command.run();
  } catch (const mlpk::UsageError& error) {
    misuse("{}\n  usage: {} {} {}", error.what(), program().name, command.name, command.usage);
  }
}

ExitStatus failure(ExitStatus status, const std::string& message) {
  if (status == kBug) {
    report("internal error",
           message + "\n  this is a bug in mlpack: please report it with the command and its files");
  } else {
    report(status == kDiffers ? "difference" : "error", message);
  }
  return status;
}

}  // namespace
}  // namespace mlpk::cli

int main(int count, char** words) {
  using namespace mlpk::cli;
  try {
    choose_program(words);
    hold_closed_streams();
    handle_signals();
    dispatch({words + 1, words + count});
    return kDone;
  } catch (const mlpk::UsageError& error) {
    return failure(kWrongUsage, error.what());
  } catch (const Difference& difference) {
    return failure(kDiffers, difference.what());
  } catch (const mlpk::Error& error) {
    return failure(kFailed, error.what());
  } catch (const mlpk::LoaderError& error) {
    return failure(error.status() == MLPK_ERROR_INTERNAL ? kBug : kFailed, error.what());
  } catch (const std::bad_alloc&) {
    return failure(kFailed, "there is not enough memory");
  } catch (const std::system_error& error) {
    return failure(kFailed, std::string("the system refused a request: ") + error.what());
  } catch (const std::exception& error) {
    return failure(kBug, error.what());
  }
}
