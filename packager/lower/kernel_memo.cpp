#include "packager/lower/kernel_memo.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mlpk::lower {
namespace {

// Calls that differ only in attributes are searched in turn, so only this many are kept.
constexpr size_t kMostAlike = 256;

template <class T>
int64_t position_in(const std::vector<T>& items, const T& item) {
  return std::ranges::find(items, item) - items.begin();
}

// A call without its identity: values and places in memory are numbered in the order of their first mention.
class Outline {
 public:
  explicit Outline(const plan::Call& call) : call_(call) {
    for (const ir::Node* node : {call.anchor, call.scores, call.softmax}) add(position_in(call.nodes, node));
    for (const int64_t fact : ir::Ints{call.journal, call.line_axis, call.most_lines, call.overlaps ? 1 : 0})
      add(fact);
    add(std::ssize(call.nodes));
    for (const ir::Node* node : call.nodes) {
      add(static_cast<int64_t>(node->op.index()));
      if (const auto* op = node->as<ir::Elementwise>()) add(static_cast<int64_t>(op->fn));
      add(std::ssize(node->inputs));
      for (const ir::Value input : node->inputs) add_value(input);
    }
    for (size_t i = 0; i < call.results.size(); ++i) {
      add_value(call.results[i]);
      add_view(call.destinations[i]);
    }
  }

  std::vector<ir::Dim> facts;  // all but the operations' attributes
  ir::Values values;
  std::vector<plan::View> starts;  // without strides, as arguments have them

 private:
  void add(const ir::Dim& fact) { facts.push_back(fact); }

  void add_value(ir::Value value) {
    const int64_t number = position_in(values, value);
    add(number);
    if (number < std::ssize(values)) return;
    values.push_back(value);
    add(position_in(call_.nodes, value.node));
    add(value.index);
    add(static_cast<int64_t>(call_.tables.count(value)));
    add(static_cast<int64_t>(value.dtype()));
    add(value.rank());
    for (const ir::Dim& size : value.shape()) add(size);

    const auto* constant = value.as<ir::Constant>();
    add(constant != nullptr ? 2 : value.node->inputs.empty() ? 1 : 0);
    if (constant != nullptr && constant->value.size() == 1) {  // which is written into the code
      int64_t bits = 0;
      std::memcpy(&bits, constant->value.bytes().data(), constant->value.bytes().size());
      add(bits);
    }
    const auto memory = call_.memory.find(value);
    if (memory != call_.memory.end()) {
      add_view(memory->second);
    } else {
      add(-1);
    }
  }

  void add_view(const plan::View& view) {
    const plan::View start{view.buffer, view.offset, {}};
    const int64_t number = position_in(starts, start);
    if (number == std::ssize(starts)) starts.push_back(start);
    add(number);
    for (const ir::Dim& stride : view.strides) add(stride);
  }

  const plan::Call& call_;
};

// Data that a generator makes from an operation's own tables, as for a quantised layer, cannot be made again.
bool is_repeatable(const KernelUse& use) {
  return std::ranges::all_of(use.arguments, [](const std::optional<kernels::Argument>& argument) {
    return !argument || argument->name.empty() || argument->derive;
  });
}

}  // namespace

KernelUse KernelMemo::use_for(const plan::Call& call, const std::function<KernelUse()>& generate) {
  Outline outline(call);
  for (auto [found, end] = entries_.equal_range(outline.facts); found != end; ++found) {
    const Entry& entry = found->second;
    if (!std::ranges::equal(entry.nodes, call.nodes, {}, &ir::Node::op, &ir::Node::op)) continue;
    KernelUse use = entry.use;
    for (std::optional<kernels::Argument>& argument : use.arguments) {
      if (!argument) continue;
      if (argument->name.empty()) {
        argument->view = outline.starts.at(position_in(entry.starts, argument->view));
      } else if (argument->source) {
        const ir::Value source = outline.values.at(position_in(entry.values, argument->source));
        if (std::exchange(argument->source, source) != source) argument->data = derived_data(*argument);
      }
    }
    return use;
  }

  KernelUse use = generate();
  if (is_repeatable(use) && entries_.count(outline.facts) < kMostAlike) {
    entries_.emplace(std::move(outline.facts),
                     Entry{call.nodes, std::move(outline.values), std::move(outline.starts), use});
  }
  return use;
}

}  // namespace mlpk::lower
