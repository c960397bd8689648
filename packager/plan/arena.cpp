#include "packager/plan/arena.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "packager/plan/occupancy.h"
#include "packager/plan/overlap.h"

namespace mlpk::plan {
namespace {

// Placing a buffer among overlapping ones takes time in the square of those alive.
constexpr size_t kMostAliveToOverlap = 128;

class Timeline {
 public:
  explicit Timeline(size_t buffers) : lifetimes_(buffers) {}

  void add(std::span<const Step> steps) {
    for (const Step& step : steps) {
      ++now_;
      std::visit([&](const auto& action) { add(action); }, step.action);
    }
  }

  int now() const { return now_; }
  const std::vector<Lifetime>& lifetimes() const { return lifetimes_; }

  Leads leads() const {
    Leads found;
    for (const auto& [step, call] : calls_) {
      const int output = call->destinations[0].buffer;
      for (const auto& [value, view] : call->memory) {
        if (lifetimes_[view.buffer].last != step || lifetimes_[output].first != step) continue;
        if (const auto lead = lead_over(*call, view.buffer)) found[{output, view.buffer}] = *lead;
      }
    }
    return found;
  }

 private:
  void use(const View& view, bool reads) {
    Lifetime& lifetime = lifetimes_[view.buffer];
    if (lifetime.first < 0) lifetime = {now_, now_, reads};
    lifetime.last = now_;
    uses_.push_back(view.buffer);
  }

  void read(const Scalar& scalar) {
    if (const View* view = std::get_if<View>(&scalar)) use(*view, true);
  }

  void add(const Require& /*require*/) {}
  void add(const Bind& bind) { read(bind.value); }

  void add(const Call& call) {
    calls_.emplace_back(now_, &call);
    use(call);
  }

  void add(const Strips& strips) {
    for (const Call& stage : strips.stages) use(stage);
    if (strips.memory) use(*strips.memory, false);
  }

  void use(const Call& call) {
    for (const auto& [value, view] : call.memory) use(view, value.type().size().upper() > 0);
    for (const View& view : call.destinations) use(view, false);
  }

  void add(const Invoke& invoke) {
    for (size_t i = 0; i < invoke.inputs.size(); ++i)
      use(invoke.inputs[i], invoke.node->inputs[i].type().size().upper() > 0);
    for (const View& view : invoke.outputs) use(view, false);
    use(invoke.workspace, false);
  }

  void add(const Branch& branch) {
    read(branch.condition);
    add(branch.then_steps);
    add(branch.else_steps);
  }

  void add(const Loop& loop) {
    const int start = now_;
    const size_t earlier_uses = uses_.size();
    read(loop.trips);
    read(loop.first_condition);
    use(loop.counter, false);
    for (const Loop::Transfer& transfer : loop.stacked) use(transfer.to, false);
    add(loop.body);
    ++now_;
    read(loop.trips);
    read(loop.next_condition);
    use(loop.counter, false);
    for (const auto* transfers : {&loop.carried, &loop.stacked}) {
      for (const Loop::Transfer& transfer : *transfers) {
        use(transfer.from, transfer.bytes.upper() > 0);
        use(transfer.to, false);
      }
    }
    for (const int buffer : std::span(uses_).subspan(earlier_uses)) {
      Lifetime& lifetime = lifetimes_[buffer];
      if (lifetime.first <= start && lifetime.last > start) lifetime.last = now_;
    }
  }

  std::vector<int> uses_;  // buffers, in the order of time
  std::vector<Lifetime> lifetimes_;
  std::vector<std::pair<int, const Call*>> calls_;
  int now_ = 0;
};

std::vector<int> arena_buffers(const Plan& plan, const std::vector<Lifetime>& lives) {
  std::vector<int> buffers;
  for (int i = 0; i < std::ssize(plan.buffers); ++i) {
    if (plan.buffers[i].kind == Buffer::Kind::Arena && plan.buffers[i].bytes > 0 && lives[i].first >= 0)
      buffers.push_back(i);
  }
  return buffers;
}

// How far below buffer `b` buffer `a` must start, while both are alive.
int64_t clearance(const Plan& plan, int a, int b) {
  const auto lead = plan.leads.find({a, b});
  return lead == plan.leads.end() ? plan.buffers[a].bytes : std::min(lead->second, plan.buffers[a].bytes);
}

// Some buffers, in the order of time, with their places.
struct Pile {
  int64_t low = 0;
  int64_t high = 0;
  std::vector<int64_t> alive;  // the places of those that are
  size_t before = 0;           // the pile that lacked the last of them

  std::tuple<int64_t, const std::vector<int64_t>&, int64_t> key() const { return {high - low, alive, low}; }
};

// Where a buffer touches an end of the pile or one of the `others`, and is clear of them all.
std::vector<int64_t> places_in(const Pile& pile, int index, int64_t bytes, const std::vector<int>& others,
                               const Plan& plan, int64_t alignment) {
  std::vector<int64_t> places = {pile.low, pile.high - bytes};
  std::vector<std::pair<int64_t, int64_t>> barred;  // it cannot start in between
  for (size_t i = 0; i < others.size(); ++i) {
    const int64_t below = pile.alive[i] - round_up(clearance(plan, index, others[i]), alignment);
    const int64_t above = pile.alive[i] + round_up(clearance(plan, others[i], index), alignment);
    places.insert(places.end(), {below, above});
    barred.emplace_back(below, above);
  }
  std::erase_if(places, [&](int64_t place) {
    return std::ranges::any_of(barred,
                               [&](const auto& span) { return span.first < place && place < span.second; });
  });
  return places;
}

// Replaces the plan's layout if this one is smaller.
void try_overlapping(Plan& plan, const std::vector<Lifetime>& lives, int64_t alignment) {
  constexpr size_t kPilesKept = 32;
  std::vector<int> order = arena_buffers(plan, lives);
  std::ranges::sort(order, {}, [&](int index) { return std::pair(lives[index].first, index); });
  std::vector<std::vector<Pile>> rounds = {{Pile()}};
  std::vector<int> alive;
  for (const int index : order) {
    std::vector<size_t> staying;
    for (size_t i = 0; i < alive.size(); ++i) {
      if (lives[alive[i]].overlaps(lives[index])) staying.push_back(i);
    }
    if (staying.size() > kMostAliveToOverlap) return;
    alive = mapped<int>(staying, [&](size_t i) { return alive[i]; });
    const int64_t bytes = round_up(plan.buffers[index].bytes, alignment);
    std::vector<Pile> next;
    for (size_t before = 0; before < rounds.back().size(); ++before) {
      Pile pile = rounds.back()[before];
      pile.alive = mapped<int64_t>(staying, [&](size_t i) { return pile.alive[i]; });
      for (const int64_t place : places_in(pile, index, bytes, alive, plan, alignment)) {
        next.push_back({std::min(pile.low, place), std::max(pile.high, place + bytes), pile.alive, before});
        next.back().alive.push_back(place);
      }
    }
    std::ranges::sort(next, {}, [](const Pile& pile) { return std::pair(pile.key(), pile.before); });
    next.erase(std::ranges::unique(next, {}, &Pile::key).begin(), next.end());
    next.resize(std::min(next.size(), kPilesKept));
    rounds.push_back(std::move(next));
    alive.push_back(index);
  }
  const Pile& best = rounds.back()[0];
  if (best.high - best.low >= plan.arena_bytes) return;
  plan.arena_bytes = best.high - best.low;
  for (size_t round = order.size(), pile = 0; round > 0; pile = rounds[round--][pile].before)
    plan.buffers[order[round - 1]].position = rounds[round][pile].alive.back() - best.low;
}

void mark_overlaps(Steps& steps, const Plan& plan) {
  for (Step& step : steps) {
    if (auto* loop = std::get_if<Loop>(&step.action)) mark_overlaps(loop->body, plan);
    if (auto* branch = std::get_if<Branch>(&step.action)) {
      mark_overlaps(branch->then_steps, plan);
      mark_overlaps(branch->else_steps, plan);
    }
    auto* call = std::get_if<Call>(&step.action);
    if (call == nullptr) continue;
    const Buffer& output = plan.buffers[call->destinations[0].buffer];
    call->overlaps = std::ranges::any_of(call->memory, [&](const auto& read) {
      const Buffer& input = plan.buffers[read.second.buffer];
      return &input != &output && input.kind == Buffer::Kind::Arena && output.kind == input.kind &&
             input.position < output.position + output.bytes &&
             output.position < input.position + input.bytes;
    });
  }
}

}  // namespace

std::vector<Lifetime> lifetimes(const Plan& plan) {
  Timeline timeline(plan.buffers.size());
  timeline.add(plan.steps);
  return timeline.lifetimes();
}

std::vector<Lifetime> outer_lifetimes(const Plan& plan) {
  Timeline timeline(plan.buffers.size());
  std::vector<int> ends;
  for (const Step& step : plan.steps) {
    timeline.add(std::span(&step, 1));
    ends.push_back(timeline.now());
  }
  std::vector<Lifetime> lives = timeline.lifetimes();
  for (Lifetime& life : lives) {
    for (int* time : {&life.first, &life.last}) {
      if (*time >= 0) *time = static_cast<int>(std::ranges::lower_bound(ends, *time) - ends.begin());
    }
  }
  return lives;
}

int64_t peak_bytes(const Plan& plan) {
  const std::vector<Lifetime> lives = lifetimes(plan);
  std::map<int, int64_t> changes;  // by step
  for (const int index : arena_buffers(plan, lives)) {
    changes[lives[index].first] += plan.buffers[index].bytes;
    changes[lives[index].last + 1] -= plan.buffers[index].bytes;
  }
  int64_t alive = 0;
  int64_t peak = 0;
  for (const auto& [step, change] : changes) peak = std::max(peak, alive += change);
  return peak;
}

void assign_arena(Plan& plan, const Options& options) {
  Timeline timeline(plan.buffers.size());
  timeline.add(plan.steps);
  const std::vector<Lifetime>& lives = timeline.lifetimes();
  std::vector<int> order = arena_buffers(plan, lives);
  std::ranges::sort(order, [&](int a, int b) {
    return std::tuple(-plan.buffers[a].bytes, lives[a].first, a) <
           std::tuple(-plan.buffers[b].bytes, lives[b].first, b);
  });

  int steps = 1;
  for (const int index : order) steps = std::max(steps, lives[index].last + 1);
  Occupancy occupancy(steps);
  for (const int index : order) {
    Buffer& buffer = plan.buffers[index];
    const int64_t bytes = round_up(buffer.bytes, options.alignment);
    buffer.position =
        options.reuse ? occupancy.take(lives[index].first, lives[index].last, bytes) : plan.arena_bytes;
    plan.arena_bytes = std::max(plan.arena_bytes, checked_add(buffer.position, bytes));
  }

  if (!options.overlap || !options.reuse) return;
  plan.leads = timeline.leads();
  if (plan.leads.empty()) return;
  try_overlapping(plan, lives, options.alignment);
  mark_overlaps(plan.steps, plan);
}

void verify(const Plan& plan) {
  const std::vector<Lifetime> lives = lifetimes(plan);
  std::vector<int> order = arena_buffers(plan, lives);
  std::ranges::sort(order, {}, [&](int index) { return lives[index].first; });
  std::multimap<int64_t, int> placed;  // by position; a dead buffer goes when a later one meets it
  for (const int index : order) {
    const Buffer& buffer = plan.buffers[index];
    if (lives[index].read_first) bug("buffer {} is read before it is written", index);
    if (buffer.position + buffer.bytes > plan.arena_bytes) bug("buffer {} lies outside the arena", index);
    for (auto entry = placed.lower_bound(buffer.position + buffer.bytes); entry != placed.begin();) {
      const int other = (--entry)->second;
      const Buffer& rival = plan.buffers[other];
      if (!lives[other].overlaps(lives[index])) {
        entry = placed.erase(entry);
      } else if (rival.position + rival.bytes <= buffer.position) {
        break;
      } else if (buffer.position < rival.position + clearance(plan, other, index) &&
                 rival.position < buffer.position + clearance(plan, index, other)) {
        bug("buffers {} and {} share space while both are alive", index, other);
      }
    }
    placed.emplace(buffer.position, index);
  }
}

}  // namespace mlpk::plan
