// What the command does about signals.
#pragma once

namespace mlpk::cli {

// SIGINT, SIGTERM and SIGHUP remove unfinished output and then end the process as they would have. A fault
// becomes a message and the status of a bug. Call it before any thread starts.
void handle_signals();

}  // namespace mlpk::cli
