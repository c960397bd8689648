// What the command does about signals.
#pragma once

#include <functional>

namespace mlpk::cli {

// SIGINT, SIGTERM and SIGHUP remove unfinished output and then end the process as they would have. A fault
// becomes a message and the status of a bug. Call it before any thread starts.
void handle_signals();

// While this lives, the first of those signals calls `stop`, on another thread, and the process goes on. The
// next one ends it.
class GracefulStop {
 public:
  explicit GracefulStop(std::function<void()> stop);
  ~GracefulStop();
  GracefulStop(const GracefulStop&) = delete;
  GracefulStop& operator=(const GracefulStop&) = delete;
};

}  // namespace mlpk::cli
