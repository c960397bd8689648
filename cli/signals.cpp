#include "cli/signals.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "formats/base/file.h"

namespace mlpk::cli {
namespace {

// A signal that is ignored, as under nohup, or that a sanitiser handles, is left as it is.
bool has_default_action(int number) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

struct StopHook {
  std::mutex mutex;
  std::function<void()> stop;
};

// Never destroyed, because the thread that waits for signals outlives main.
StopHook& stop_hook() {
  static auto* const hook = new StopHook;
  return *hook;
}

void set_stop(std::function<void()> stop) {
  const std::scoped_lock lock(stop_hook().mutex);
  stop_hook().stop = std::move(stop);
}

bool stops_gracefully() {
  const std::scoped_lock lock(stop_hook().mutex);
  const std::function<void()> stop = std::exchange(stop_hook().stop, nullptr);
  if (stop) stop();
  return stop != nullptr;
}

void wait_and_clean_up(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  while (stops_gracefully()) sigwait(&signals, &number);
  abandon_outputs();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
  _exit(128 + number);  // the first process of a container does not die of its own signals
}

void report_fault(int number) {
  const bool is_input = number == SIGBUS;
  const std::string_view message =
      is_input ? "error: a file was cut short or became unreadable while it was in use\n"
               : "internal error: mlpack, or the code of a package, has faulted\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(is_input ? 1 : 70);
}

void handle_faults() {
  // The handler needs a stack of its own when the fault is an overflow of the main one.
  static std::array<char, 65536> memory;
  const stack_t stack = {.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  if (has_default_action(SIGSEGV)) sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = report_fault;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    if (has_default_action(number)) sigaction(number, &action, nullptr);
  }
}

}  // namespace

void handle_signals() {
  handle_faults();
  // A write past the size limit, or to a pipe that nobody reads, then fails with a message. Unlike ignoring
  // them, a handler is not passed on to the programs that this one starts.
  for (const int number : {SIGXFSZ, SIGPIPE}) std::signal(number, [](int) {});

  // Cleaning up takes a lock, which a handler may not. So every thread blocks these, and one waits for them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (has_default_action(number)) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(wait_and_clean_up, signals).detach();
}

GracefulStop::GracefulStop(std::function<void()> stop) { set_stop(std::move(stop)); }
GracefulStop::~GracefulStop() { set_stop(nullptr); }

}  // namespace mlpk::cli
