// What becomes of each node of a long signal's graph.
//
// A value is one of four kinds:
//   fixed       It has nothing to do with the time, and is copied.
//   a signal    It runs along time.
//   the latest  It comes from the signal's end, as a recurrent layer's last state does. Each call gives it
//               for the signal so far, and no signal may use it.
//   lost        It depends on the signal's length or on a position. That is an error only once an output
//               does.
#pragma once

#include <map>
#include <set>

#include "packager/passes/copier.h"
#include "packager/stream/pattern.h"
#include "packager/stream/signals.h"

namespace mlpk::stream {

class Rules {
 public:
  // `copier` has the fixed values and the latest. A tick is `unit` positions of the time.
  Rules(const ir::Graph& graph, const ir::Symbol& time, int64_t unit, ir::Builder& b, passes::Copier& copier,
        Timeline& timeline)
      : graph_(graph),
        time_(time),
        unit_(unit),
        b_(b),
        copier_(copier),
        timeline_(timeline),
        windows_(b, timeline) {}

  void set(Value old, Signal signal);
  void apply(const Node& node);

  // The signal, if the value is one, with no padding waiting. Fails for a lost value.
  std::optional<Signal> result(Value old);

 private:
  struct Loss {
    const Node* node = nullptr;  // the first that also had a signal, if any had
    const char* reason = nullptr;
  };

  bool follows_time(const Dim& size) const { return size.uses(time_); }
  bool follows_time(const Node& node) const;
  bool ends_on_time(Value old, const Signal& signal) const;

  void without_signals(const Node& node, const Values& operands);
  bool repeat(const Node& node);
  bool along_time(const Node& node);
  void position_by_position(const Node& node, const Values& operands);
  bool carry_padding(const Node& node);
  Clock align(const Values& operands, std::map<Value, Signal>& aligned);

  void window(const Node& node, const Signal& signal);
  void pad(const Node& node, Signal signal);
  void slice(const Node& node, Signal signal);
  void concat(const Node& node);
  void reshape(const Node& node, Signal signal);
  void scan(const Node& node, const Signal& signal);
  void gather(const Node& node, const Signal& signal);
  Value last_positions(Value old, const Signal& signal, const Dim& start);
  void recur(const Node& node, const Values& operands);

  const ir::Graph& graph_;
  const ir::Symbol& time_;
  int64_t unit_;
  ir::Builder& b_;
  passes::Copier& copier_;
  Timeline& timeline_;
  Windows windows_;
  std::map<Value, Signal> signals_;
  std::set<Value> latest_;
  std::map<Value, Loss> lost_;
  int64_t periods_ = 0;  // of all the signals' clocks, each of which is a table
  eval::Resources for_patterns_ = pattern_resources();
};

}  // namespace mlpk::stream
