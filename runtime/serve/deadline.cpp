#include "runtime/serve/deadline.h"

namespace mlpk::serve {
namespace {

using Clock = std::chrono::steady_clock;

thread_local Clock::time_point current_deadline = Clock::time_point::max();

}  // namespace

void set_deadline(Clock::time_point deadline) { current_deadline = deadline; }

int is_past_deadline(void* /*unused*/) { return Clock::now() > current_deadline ? 1 : 0; }

}  // namespace mlpk::serve
