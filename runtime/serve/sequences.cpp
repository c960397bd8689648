#include "runtime/serve/sequences.h"

#include "formats/base/suggest.h"
#include "runtime/serve/reply.h"

namespace mlpk::serve {

void Sequences::step(const Model& model, const SequenceStep& step, const std::function<void(Runner&)>& use) {
  if (step.id.empty()) {
    fail(
        "{} keeps state between calls, so a request must say whose\n"
        R"(  add "parameters": {{"sequence_id": 1, "sequence_start": true}}, and then only the "sequence_id")",
        quote(model.name));
  }
  const auto sequence = enter(model, step);
  try {
    if (step.start) sequence->second.runner->reset();
    use(*sequence->second.runner);
  } catch (...) {
    leave(sequence, true);
    throw;
  }
  leave(sequence, step.end);
}

size_t Sequences::count() {
  const std::scoped_lock lock(mutex_);
  forget_idle();
  return table_.size();
}

Sequences::Table::iterator Sequences::enter(const Model& model, const SequenceStep& step) {
  const std::scoped_lock lock(mutex_);
  forget_idle();
  auto found = table_.find({&model, step.id});
  if (found == table_.end()) {
    if (!step.start) {
      fail(
          "{} has no sequence {}: it was not started, has ended or failed, or was idle for {} s\n"
          R"(  start it with "sequence_start": true, and send all of its requests to one server)",
          quote(model.name), step.id, timeout_.count());
    }
    if (table_.size() >= limit_) {
      refuse(Status::Unavailable,
             "the server holds {} sequences, which is its --max-sequences\n"
             R"(  end those that are done with "sequence_end": true)",
             limit_);
    }
    found = table_.emplace(std::pair(&model, step.id), Sequence{model.runners->take()}).first;
  }
  if (std::exchange(found->second.busy, true)) {
    refuse(Status::Conflict,
           "sequence {} of {} is still in an earlier call\n  wait for each answer before the next request",
           step.id, quote(model.name));
  }
  return found;
}

void Sequences::leave(Table::iterator sequence, bool ends) {
  const std::scoped_lock lock(mutex_);
  sequence->second.busy = false;
  sequence->second.last_used = Clock::now();
  if (ends) table_.erase(sequence);
}

void Sequences::forget_idle() {
  const Clock::time_point oldest = Clock::now() - timeout_;
  std::erase_if(table_,
                [&](const auto& entry) { return !entry.second.busy && entry.second.last_used < oldest; });
}

}  // namespace mlpk::serve
