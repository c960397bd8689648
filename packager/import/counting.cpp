#include "packager/import/counting.h"

#include <algorithm>

namespace mlpk::import {
namespace {

// Counters below this are exact as floats, in which some converters compare them.
constexpr int64_t kMostCountedTrips = int64_t{1} << 22;

class Miscounted : public std::exception {};

bool is_same(Value a, Value b) {
  const auto source = [](Value value) { return value.is<ir::Reshape>() ? value.input(0) : value; };
  return a.type() == b.type() && source(a) == source(b);
}

Values conjuncts(Value condition) {
  while (condition.is<ir::Reshape>()) condition = condition.input(0);
  if (!is(condition, Fn::And)) return {condition};
  constexpr size_t kMost = 16;
  Values all = conjuncts(condition.input(0));
  if (all.size() >= kMost) return {condition};
  const Values more = conjuncts(condition.input(1));
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

// What must be positive for a comparison to hold.
std::optional<Dim> margin_of(DataSizes& sizes, Value comparison) {
  const auto* op = comparison.as<ir::Elementwise>();
  if (op == nullptr || (op->fn != Fn::Lt && op->fn != Fn::Le)) return std::nullopt;
  const std::optional<Dim> left = sizes.formula(comparison.input(0));
  const std::optional<Dim> right = sizes.formula(comparison.input(1));
  if (!left || !right || std::max(right->upper(), -left->lower()) > kMaxExtent) return std::nullopt;
  return *right - *left + (op->fn == Fn::Le ? 1 : 0);
}

}  // namespace

Counting::Counting(TranslationBase& translation, Values initial)
    : translation_(translation), initial_(std::move(initial)), steps_(initial_.size()) {}

bool Counting::try_and_drop(const std::vector<ir::Type>& parameters,
                            const std::function<void(const Values&)>& body) {
  const TranslationBase::Mark mark = translation_.mark();
  const bool is_done = translation_.attempt([&] {
    translation_.builder.region(parameters, [&](const Values& given) {
      body(given);
      return Values();
    });
  });
  translation_.return_to(mark);
  return is_done;
}

std::optional<Dim> Counting::start_of(size_t position) const {
  const Value value = initial_[position];
  return is_integer(value.dtype()) && value.type().size() == 1 ? translation_.data_sizes.formula(value)
                                                               : std::nullopt;
}

void Counting::guess(const std::function<Values()>& body) {
  if (std::ranges::none_of(initial_, [](Value value) { return value && is_integer(value.dtype()); })) return;
  try_and_drop({}, [&](const Values&) {
    const Values next = body();
    for (size_t i = 0; i < std::min(initial_.size(), next.size()); ++i) {
      if (!initial_[i] || !next[i] || next[i].type() != initial_[i].type()) continue;
      const std::optional<Dim> start = start_of(i);
      const std::optional<Dim> second = start ? translation_.data_sizes.formula(next[i]) : std::nullopt;
      if (second && *second != *start) steps_[i] = (*second - *start).constant();
      if (is_same(next[i], initial_[i])) steps_[i] = 0;
    }
  });
}

bool Counting::has_counter() const {
  return std::ranges::any_of(steps_, [](std::optional<int64_t> step) { return step.value_or(0) != 0; });
}

Values Counting::at(const Dim& trip, Values parameters) const {
  Builder& b = translation_.builder;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::optional<int64_t> step = steps_[i];
    if (!step) continue;
    parameters[i] =
        *step == 0 ? initial_[i]
                   : b.reshape(b.cast(b.size(start_of(i).value_or(0) + trip * *step), initial_[i].dtype()),
                               initial_[i].shape());
  }
  return parameters;
}

void Counting::until_confirmed(const std::function<void()>& import) {
  for (const TranslationBase::Mark mark = translation_.mark();;) {
    try {
      return import();
    } catch (const Miscounted&) {
      translation_.return_to(mark);
    }
  }
}

void Counting::confirm(const Dim& trip, const Values& next) {
  bool is_right = true;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::optional<int64_t> step = steps_[i];
    if (!step) continue;
    const bool is_alike = next[i] && next[i].type() == initial_[i].type();
    if (is_alike && (*step == 0 ? is_same(next[i], initial_[i])
                                : translation_.data_sizes.formula(next[i]) ==
                                      start_of(i).value_or(0) + (trip + 1) * *step))
      continue;
    steps_[i].reset();
    is_right = false;
  }
  if (!is_right) throw Miscounted();
}

std::optional<Counting::Trips> Counting::trips_while(
    const std::function<Value(const Dim&, const Values&)>& condition, int64_t first_trip) {
  Builder& b = translation_.builder;
  std::vector<ir::Type> types = {{DType::I64, {}}};
  for (const Value value : initial_) types.push_back(value ? value.type() : ir::Type());
  const size_t outer_symbols = translation_.mark().symbols;
  std::optional<Dim> count;
  bool is_exact = true;
  const bool is_done = try_and_drop(types, [&](const Values& parameters) {
    const Dim trip = b.bind(parameters[0], "trip", 0, kMostCountedTrips);
    for (const Value part :
         conjuncts(condition(trip, at(trip, {parameters.begin() + 1, parameters.end()})))) {
      const std::optional<Dim> margin = margin_of(translation_.data_sizes, part);
      const Dim first = margin.value_or(0).substitute(
          [&](const ir::Symbol& symbol) { return Dim(symbol) == trip ? Dim(first_trip) : Dim(symbol); });
      const auto fall =
          exact_div(first - margin.value_or(0), trip - first_trip).value_or(0).constant().value_or(0);
      if (fall > 0 && !uses_later_symbol(first, outer_symbols)) {
        const Dim own = max(ceil_div(first, fall), 0);
        count = count ? min(*count, own) : own;
      } else if (translation_.data_sizes.formula(part) != Dim(1)) {
        is_exact = false;
      }
    }
  });
  if (!is_done || !count || count->upper() > kMostCountedTrips) return std::nullopt;
  return Trips{*count, is_exact};
}

Dim Counting::bind_trip(Value parameter, const std::optional<Dim>& limit) const {
  return translation_.builder.bind(parameter, "trip", 0,
                                   std::max<int64_t>(limit ? limit->upper() - 1 : kMaxTrips, 0));
}

}  // namespace mlpk::import
