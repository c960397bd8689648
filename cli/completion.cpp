#include "cli/manual/completion.h"

#include <memory>

#include "cli/command.h"
#include "cli/console.h"

namespace mlpk::cli {
namespace {

void completion(const std::string& shell) {
  check_choice(shell, "SHELL", {"bash", "zsh", "fish"});
  if (shell == "bash") print(manual::bash_completion(program()));
  if (shell == "zsh") print(manual::zsh_completion(program()));
  if (shell == "fish") print(manual::fish_completion(program()));
}

}  // namespace

Command completion_command() {
  const auto shell = std::make_shared<Value>();
  return {.name = "completion",
          .summary = "Print the script that completes commands and flags in a shell",
          .usage = "SHELL",
          .examples = {"mlpack completion bash > ~/.local/share/bash-completion/completions/mlpack",
                       "mlpack completion fish | source"},
          .flags = {{"SHELL", "bash|zsh|fish", "The shell", shell.get()}},
          .run = [shell] { completion(required(*shell, "SHELL")); }};
}

}  // namespace mlpk::cli
