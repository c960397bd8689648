// Dimensions are compared by what they do, not by name. Each of the new function's stands for the old extent
// in whose place it first appears: with x: [1,seq] before and x: [batch,length] after, batch is 1 and length
// is seq. An old call is still valid if those extents lie in the new ranges, and it gives the same shapes if
// the new formulas, in terms of them, are the old ones.
#include <fmt/core.h>

#include <set>

#include <deque>

#include "formats/base/suggest.h"
#include "formats/package/diff/rules.h"
#include "formats/package/extent.h"
#include "formats/package/manifest_text.h"
#include "formats/package/preprocessing.h"

namespace mlpk::diff {
namespace {

using manifest::Dimension;
using manifest::Extent;
using manifest::Function;
using manifest::Port;

const Dimension* dimension_of(const std::vector<Dimension>& dimensions, const Extent& extent) {
  const auto* name = std::get_if<std::string>(&extent);
  return name == nullptr ? nullptr : find_named(dimensions, *name);
}

std::string names_text(const std::vector<const Port*>& ports) {
  return joined(ports, ", ", [](const Port* port) { return quote(port->name); });
}

std::string scaling_text(const Port& port) {
  return port.quantization ? quantization_text(*port.quantization) : "no quantisation";
}

void compare_labels(const Port& before, const Port& after, const std::string& what, const Log& log) {
  const auto [old_label, new_label] = std::ranges::mismatch(before.labels, after.labels);
  if (old_label != before.labels.end()) {
    log.breaking(kEveryone, fmt::format("label {} of {} was {}, and is {}", old_label - before.labels.begin(),
                                        what, quote(*old_label),
                                        new_label == after.labels.end() ? "gone" : quote(*new_label)));
  } else if (new_label != after.labels.end()) {
    const std::string message = fmt::format("{} had {}, and has {}", what,
                                            counted(before.labels.size(), "label"), after.labels.size());
    before.labels.empty() ? log.compatible(message) : log.warning(message);
  }
}

// Callers do this work themselves, so other numbers mean that theirs is now wrong.
void compare_features(const Port& before, const Port& after, const std::string& what, const Log& log) {
  if (before.features == after.features) return;
  if (before.features.empty()) return log.compatible(fmt::format("the columns of {} now have names", what));
  if (after.features.empty())
    return log.warning(fmt::format("the columns of {} have lost their names", what));
  log.breaking(kEveryone, fmt::format("the columns of {} have other names, or another order", what));
}

void compare_preprocessing(const Port& before, const Port& after, const std::string& what, const Log& log) {
  if (before.preprocessing == after.preprocessing) return;
  const auto text = [](const Port& port) {
    return port.preprocessing ? preprocessing_text(*port.preprocessing) : "not stated";
  };
  const std::string message =
      fmt::format("the preprocessing of {} was {}, and is {}", what, text(before), text(after));
  if (!before.preprocessing) return log.compatible(message);
  if (!after.preprocessing) return log.warning(message);
  const auto essence = [](spec::Preprocessing choices) {
    choices.channel_order = choices.channel_order.value_or(spec::ChannelOrder::Rgb);
    choices.layout = std::nullopt;  // the shape shows it
    choices.resize = std::nullopt;
    choices.filter = std::nullopt;
    return choices;
  };
  essence(*before.preprocessing) == essence(*after.preprocessing) ? log.warning(message)
                                                                  : log.breaking(kEveryone, message);
}

// How far state that grows from call to call can grow.
std::optional<int64_t> state_capacity(const Function& function) {
  std::optional<int64_t> least;
  for (const manifest::State& state : function.states) {
    for (size_t axis = 0; axis < state.input.shape.size(); ++axis) {
      const Extent& extent = state.input.shape[axis];
      if (std::holds_alternative<int64_t>(extent) || dimension_of(function.free_dims, extent) != nullptr)
        continue;
      least = std::min(least.value_or(INT64_MAX), state.input.max_shape[axis]);
    }
  }
  return least;
}

void compare_states(const Function& before, const Function& after, const Log& log) {
  if (before.states == after.states) return;
  if (before.states.empty())
    return log.breaking(kEveryone, "it now keeps state, so a call depends on earlier ones");
  if (after.states.empty()) return log.breaking(kEveryone, "it no longer keeps state between calls");
  const std::optional<int64_t> was = state_capacity(before);
  const std::optional<int64_t> now = state_capacity(after);
  if (now.value_or(INT64_MAX) < was.value_or(INT64_MAX)) {
    return log.breaking(kEveryone, fmt::format("its state is full at {}, and was {}", *now,
                                               was ? fmt::format("at {}", *was) : "never full"));
  }
  log.compatible("its state has other names, types or sizes");
}

class Comparison {
 public:
  Comparison(const Function& before, const Function& after, const Log& log)
      : before_(before), after_(after), log_(log) {}

  void run() {
    ports("input", before_.inputs, after_.inputs);
    ports("output", before_.outputs, after_.outputs);
    for (const Dimension& dimension : after_.free_dims) free_dimension(dimension);
    for (const Dimension& dimension : after_.data_dims) data_dimension(dimension);
    parameter_order("that the caller sets", before_.free_dims, after_.free_dims);
    parameter_order("that it returns", before_.data_dims, after_.data_dims);
  }

 private:
  // A port pairs with the one of its name, or else with one in its place whose name is new.
  void ports(std::string_view kind, const std::vector<Port>& before, const std::vector<Port>& after) {
    const ByName old_port(before);
    const ByName new_port(after);
    std::vector<const Port*> kept;
    for (size_t i = 0; i < before.size(); ++i) {
      const bool stays = i < after.size() && after[i].name == before[i].name;
      const Port* now = stays ? &after[i] : new_port(before[i].name);
      if (now == nullptr && i < after.size() && old_port(after[i].name) == nullptr) {
        now = &after[i];
        log_.breaking(kEveryone, fmt::format("the {} {} is now named {}", kind, quote(before[i].name),
                                             quote(now->name)));
      }
      if (now == nullptr) {
        log_.breaking(kEveryone, fmt::format("the {} {} is gone", kind, quote(before[i].name)));
        continue;
      }
      kept.push_back(now);
      port(before[i], *now, fmt::format("the {} {}", kind, quote(now->name)));
    }
    // Both conventions pass every output, so a new one is as bad as a new input.
    const std::set paired(kept.begin(), kept.end());
    for (const Port& port : after) {
      if (!paired.contains(&port))
        log_.breaking(kEveryone, fmt::format("the {} {} is new", kind, quote(port.name)));
    }
    if (std::ranges::is_sorted(kept)) return;
    const std::string old_order = names_text(kept);
    std::ranges::sort(kept);
    log_.breaking(kEveryone,
                  fmt::format("the order of its {}s was {}, and is {}", kind, old_order, names_text(kept)));
  }

  void port(const Port& before, const Port& after, const std::string& what) {
    bool same = before.shape.size() == after.shape.size();
    for (size_t axis = 0; before.shape.size() == after.shape.size() && axis < before.shape.size(); ++axis)
      same = same_extent(before.shape[axis], after.shape[axis]) && same;
    if (!same || before.dtype != after.dtype) {
      const std::string was = printable(type_text(before));
      const std::string now = printable(type_text(after));
      log_.breaking(kEveryone,
                    was == now
                        ? fmt::format("{} is still {}, but those sizes now follow other inputs", what, now)
                        : fmt::format("{} was {}, and is {}", what, was, now));
    } else if (before.quantization != after.quantization) {
      const std::string message =
          fmt::format("{} had {}, and has {}", what, scaling_text(before), scaling_text(after));
      before.quantization ? log_.breaking(kEveryone, message) : log_.warning(message);
    }
    compare_labels(before, after, what, log_);
    compare_features(before, after, what, log_);
    compare_preprocessing(before, after, what, log_);
  }

  bool same_extent(const Extent& before, const Extent& after) {
    if (const Dimension* now = dimension_of(after_.free_dims, after)) {
      if (std::holds_alternative<int64_t>(before) || dimension_of(before_.free_dims, before) != nullptr)
        stands_for_.emplace(now, before);
    }
    // Data-dependent dimensions may first appear within a formula, and pair in the order of their mention.
    std::deque<const Dimension*> mentioned;
    const auto old_value = [&](const Dimension& dimension) { return sizes_.symbol(dimension); };
    const ir::Dim was = sizes_.size_of(before_, before, [&](const Dimension& dimension) {
      if (find_named(before_.data_dims, dimension.name) == &dimension) mentioned.push_back(&dimension);
      return old_value(dimension);
    });
    return was == sizes_.size_of(after_, after, [&](const Dimension& dimension) {
      if (find_named(after_.data_dims, dimension.name) == &dimension && !mentioned.empty()) {
        stands_for_.emplace(&dimension, mentioned.front()->name);
        mentioned.pop_front();
      }
      const auto found = stands_for_.find(&dimension);
      return found == stands_for_.end() ? sizes_.symbol(dimension)
                                        : sizes_.size_of(before_, found->second, old_value);
    });
  }

  // Null if it stands for a fixed size, or for nothing.
  const Dimension* old_dimension(const Dimension& now, const std::vector<Dimension>& before) const {
    const auto found = stands_for_.find(&now);
    return found == stands_for_.end() ? nullptr : dimension_of(before, found->second);
  }

  void free_dimension(const Dimension& now) const {
    const auto found = stands_for_.find(&now);
    if (found == stands_for_.end()) return;  // its port has been reported
    const std::string what = "the dimension " + quote(now.name);
    if (const auto* fixed = std::get_if<int64_t>(&found->second)) {
      const std::string message =
          fmt::format("a size that was fixed at {} is now {}, of {}", *fixed, what, range_text(now));
      if (*fixed < now.min || *fixed > now.max) return log_.breaking(kEveryone, message);
      return log_.breaking({Caller::Typed, Caller::Importing}, message + ", which is one more parameter");
    }
    const Dimension& was = *old_dimension(now, before_.free_dims);
    const std::string message = fmt::format("{} was {}, and is {}", what, range_text(was), range_text(now));
    if (now.min > was.min || now.max < was.max) {
      log_.breaking(kEveryone, message);
    } else if (now.min != was.min || now.max != was.max) {
      log_.compatible(message);
    }
    renamed(was, now);
  }

  void data_dimension(const Dimension& now) const {
    const Dimension* was = old_dimension(now, before_.data_dims);
    if (was == nullptr) return;
    const std::string message =
        fmt::format("the dimension {}, which depends on the data, had the bound {}, and has {}",
                    quote(now.name), was->max, now.max);
    // An import states the bound exactly, and a typed call cannot check its buffers.
    if (now.max > was->max)
      log_.breaking({Caller::Typed, Caller::Importing}, message + ", so its output needs a larger buffer");
    if (now.max < was->max) log_.breaking({Caller::Importing}, message);
    renamed(*was, now);
  }

  void renamed(const Dimension& was, const Dimension& now) const {
    const Dimension* namesake = find_named(after_.free_dims, was.name);
    if (was.name == now.name || (namesake != nullptr && old_dimension(*namesake, before_.free_dims) == &was))
      return;
    log_.warning(fmt::format("the dimension {} is now named {}, and so are its constants in the header",
                             quote(was.name), quote(now.name)));
  }

  // The typed function has a parameter for each dimension.
  void parameter_order(std::string_view which, const std::vector<Dimension>& before,
                       const std::vector<Dimension>& after) const {
    std::vector<const Dimension*> order;
    for (const Dimension& now : after) {
      if (const Dimension* was = old_dimension(now, before)) order.push_back(was);
    }
    const bool in_order = std::ranges::is_sorted(order);
    std::ranges::sort(order);
    if (const auto twice = std::ranges::adjacent_find(order); twice != order.end()) {
      log_.breaking(
          {Caller::Typed, Caller::Importing},
          fmt::format("the dimension {} is now two, which is one more parameter", quote((*twice)->name)));
    } else if (!in_order) {
      log_.breaking(kTyped, fmt::format("the dimensions {} are parameters in another order", which));
    }
  }

  const Function& before_;
  const Function& after_;
  const Log& log_;
  manifest::Sizes sizes_;
  std::map<const Dimension*, Extent> stands_for_;  // by the new function's dimensions
};

}  // namespace

void compare_signatures(const Function& before, const Function& after, const Log& log) {
  Comparison(before, after, log).run();
  compare_states(before, after, log);
}

}  // namespace mlpk::diff
