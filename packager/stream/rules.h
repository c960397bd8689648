// What becomes of each node of a long signal's graph.
//
// A value is one of four kinds:
//   fixed       It has nothing to do with the time, and is copied.
//   a signal    It runs along time.
//   the latest  It comes from the signal's end, as a recurrent layer's last state does. Each call gives it
//   for the
//               signal so far, and no signal may use it.
//   lost        It depends on the signal's length or on a position. That is an error only once an output
//   does.
#pragma once

#include <map>
#include <set>

#include "packager/passes/copier.h"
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

  void set(ir::Value old, Signal signal) { signals_[old] = std::move(signal); }
  void apply(const ir::Node& node);

  // The signal, if the value is one, with no padding waiting. Fails for a lost value.
  std::optional<Signal> result(ir::Value old);

 private:
  struct Loss {
    const ir::Node* node = nullptr;  // the first that also had a signal, if any had
    const char* reason = nullptr;
  };

  bool follows_time(const ir::Dim& size) const { return size.uses(time_); }
  bool follows_time(const ir::Node& node) const;
  int time_axis(const ir::Shape& shape) const;
  bool ends_on_time(ir::Value old, const Signal& signal) const;
  ir::Value identity(ir::Reduction reduction, DType dtype);

  void without_signals(const ir::Node& node, const ir::Values& operands);
  bool repeat(const ir::Node& node);
  bool along_time(const ir::Node& node);
  void position_by_position(const ir::Node& node, const ir::Values& operands);
  bool carry_padding(const ir::Node& node);
  Clock align(const ir::Values& operands, std::map<ir::Value, Signal>& aligned);

  void window(const ir::Node& node, const Signal& signal);
  void pad(const ir::Node& node, Signal signal);
  void slice(const ir::Node& node, Signal signal);
  void concat(const ir::Node& node);
  void reshape(const ir::Node& node, Signal signal);
  void scan(const ir::Node& node, const Signal& signal);
  void gather(const ir::Node& node, const Signal& signal);
  ir::Value last_positions(ir::Value old, const Signal& signal, const ir::Dim& start);
  void recur(const ir::Node& node, const ir::Values& operands);

  const ir::Graph& graph_;
  const ir::Symbol& time_;
  int64_t unit_;
  ir::Builder& b_;
  passes::Copier& copier_;
  Timeline& timeline_;
  Windows windows_;
  std::map<ir::Value, Signal> signals_;
  std::set<ir::Value> latest_;
  std::map<ir::Value, Loss> lost_;
};

}  // namespace mlpk::stream
