// The state of stateful models. Each sequence of calls has an instance to itself, from the request that
// starts it until the one that ends it, so one client never sees another's state.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>

#include "runtime/serve/model.h"
#include "runtime/serve/request.h"

namespace mlpk::serve {

class Sequences {
 public:
  // A sequence that has had no call for `timeout` is forgotten.
  Sequences(size_t limit, std::chrono::seconds timeout) : limit_(limit), timeout_(timeout) {}

  // Calls `use` with the sequence's runner. If that throws, the state is in doubt and the sequence ends.
  // Refuses a sequence that is not known, one that is in use, and one too many.
  void step(const Model& model, const SequenceStep& step, const std::function<void(Runner&)>& use);

  size_t count();

 private:
  using Clock = std::chrono::steady_clock;
  struct Sequence {
    RunnerPool::Lease runner;
    Clock::time_point last_used;
    bool busy = false;
  };
  using Table = std::map<std::pair<const Model*, std::string>, Sequence>;

  Table::iterator enter(const Model& model, const SequenceStep& step);
  void leave(Table::iterator sequence, bool ends);
  void forget_idle();

  size_t limit_;
  std::chrono::seconds timeout_;
  std::mutex mutex_;
  Table table_;
};

}  // namespace mlpk::serve
