#include "cli/command.h"
#include "cli/console.h"
#include "cli/manual/man_page.h"

namespace mlpk::cli {

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the man page",
          .usage = "[OPTIONS]",
          .examples = {"mlpack manual | man -l -"},
          .run = [] { print(manual::man_page(program())); }};
}

}  // namespace mlpk::cli
