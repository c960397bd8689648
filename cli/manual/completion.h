// Scripts that complete a program's commands, flags and values in a shell.
#pragma once

#include "cli/program.h"

namespace mlpk::cli::manual {

std::string bash_completion(const Program& program);
std::string zsh_completion(const Program& program);
std::string fish_completion(const Program& program);

}  // namespace mlpk::cli::manual
