#include "runtime/feed/feed.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "formats/base/error.h"
#include "formats/package/strings.h"
#include "runtime/feed/assignment.h"
#include "runtime/feed/blocks.h"

namespace mlpk::feed {
namespace {

using Slots = std::vector<std::optional<Given>>;

struct Part {
  Inputs inputs;
  Batches batches;
};

Part prepare(const manifest::Function& function, const Slots& slots, const Request& request,
             const Notes& note) {
  Reading reading = request.reading;
  reading.note = note;
  Inputs inputs = gather_inputs(function, slots, reading, request.makes_up);
  Batches batches(function, inputs.tensors,
                  {request.resets, request.splits_rows, inputs.sample_rate.has_value(), note}, inputs.cuts);
  return {std::move(inputs), std::move(batches)};
}

// A refusal is left to the whole table, so that it has the right sizes.
bool can_run_in_parts(const manifest::Function& function, const Slots& slots, const Request& request) {
  std::set<const Table*> tables;
  std::vector<bool> with_rows;
  for (const std::optional<Given>& slot : slots) {
    with_rows.push_back(slot && slot->parts);
    if (slot && slot->parts) tables.insert(slot->parts->table.get());
  }
  // Results wait on disk as rows of one size, which strings are not.
  if (std::ranges::any_of(function.outputs, manifest::holds_strings)) return false;
  try {
    return tables.size() == 1 &&
           prepare(function, slots, request, [](const std::string&) {}).batches.can_continue(with_rows);
  } catch (const Error&) {
    return false;
  }
}

// With the line at which each part starts, since positions in messages count from there.
Slots located(Slots slots) {
  for (std::optional<Given>& slot : slots) {
    if (slot && slot->parts)
      slot->origin =
          fmt::format("the part of {} from line {}", slot->origin, slot->parts->table->first_line());
  }
  return slots;
}

}  // namespace

Fed run(const manifest::Function& whole, const Request& request, const Callee& given, Results& results) {
  const manifest::Function function = with_any_length(without_text_bytes(whole));
  const auto call = [&](const Tensors& inputs) {
    if (takes_blocks(whole)) return by_blocks(whole, inputs, given, request.reading.note);
    return take_text_bytes(whole.outputs, given.call(add_text_bytes(whole.inputs, inputs)));
  };
  const Callee callee = {call, given.reset};
  Slots slots = assign(function, Side::Inputs, request.arguments, request.reading);
  if (!can_run_in_parts(function, slots, request)) read_whole(slots);

  std::set<std::string> noted;
  const Notes note_once = [&](const std::string& text) {
    std::string kind = text;
    std::erase_if(kind, [](unsigned char c) { return std::isdigit(c) != 0; });
    if (noted.insert(kind).second) request.reading.note(text);
  };
  const bool is_long = std::ranges::any_of(slots, [](const auto& slot) { return slot && slot->parts; });
  const Part first = prepare(function, located(slots), request, is_long ? note_once : request.reading.note);
  results.add(first.batches.run(callee));
  int64_t rows = first.batches.rows();
  while (next_parts(slots)) {
    const Part part = prepare(function, located(slots), request, note_once);
    results.add(part.batches.run(callee));
    rows += part.batches.rows();
  }
  if (rows > 0) request.reading.note(first.batches.summary(rows));
  const Tensors inputs = first.batches.inputs(0);
  return {takes_blocks(whole) ? block_at(whole, inputs, 0) : add_text_bytes(whole.inputs, inputs),
          first.batches.count() > 1, first.inputs.picture, first.inputs.sample_rate};
}

Calls calls_by_row(const manifest::Function& whole, const Request& request) {
  const auto function = std::make_shared<manifest::Function>(with_any_length(without_text_bytes(whole)));
  Slots slots = assign(*function, Side::Inputs, request.arguments, request.reading);
  read_whole(slots);
  Reading reading = request.reading;
  reading.takes_stacks = true;
  const Inputs inputs = gather_inputs(*function, slots, reading, false);
  for (const manifest::Port& port : function->inputs) {
    for (manifest::Dimension& dimension : function->free_dims) {
      if (port.row_axis && !port.stream && port.shape[*port.row_axis] == manifest::Extent(dimension.name))
        dimension.max = std::clamp<int64_t>(1, dimension.min, dimension.max);
    }
  }
  const auto batches = std::make_shared<const Batches>(
      *function, inputs.tensors,
      BatchOptions{.splits_rows = true, .has_windows = inputs.sample_rate.has_value()}, inputs.cuts);
  if (!takes_blocks(whole)) {
    return {batches->count(), [function, batches, ports = whole.inputs](int64_t call) {
              return add_text_bytes(ports, batches->inputs(call));
            }};
  }
  const auto signals = std::make_shared<std::vector<Tensors>>();  // all of one length
  for (int64_t batch = 0; batch < batches->count(); ++batch) signals->push_back(batches->inputs(batch));
  const int64_t blocks = block_count(whole, signals->at(0));
  return {batches->count() * blocks,
          [signals, blocks, own = std::make_shared<const manifest::Function>(whole)](int64_t call) {
            return block_at(*own, signals->at(call / blocks), call % blocks);
          }};
}

}  // namespace mlpk::feed
