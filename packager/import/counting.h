// Loops that count. Converters write `for i in range(n)` as a while loop that carries its counter, and n too:
//
//   i = 0; while (i < n) { x[i] ...; i = i + 1; }
//
// With i as a formula of the trip's number, slices that follow it have sizes, and the condition gives the
// number of trips. What a body does to a value is guessed from its first trip, and then checked for every
// trip.
#pragma once

#include <optional>
#include <vector>

#include "packager/import/translation.h"

namespace mlpk::import {

// Exporters write a while loop with the largest integer as its count. A count above this is no bound.
constexpr int64_t kMaxTrips = INT32_MAX;

// A format's carried data, with each of `values` that is present in place of its own.
template <class Datum>
std::vector<Datum> with_values(std::vector<Datum> data, const Values& values) {
  for (size_t i = 0; i < data.size(); ++i) {
    if (data[i].value && values[i]) data[i].value = values[i];
  }
  return data;
}

class Counting {
 public:
  // `initial` is what the loop carries. An absent one is left alone.
  Counting(TranslationBase& translation, Values initial);

  // Imports the first trip, and drops it. `body` gives what is carried on.
  void guess(const std::function<Values()>& body);

  // The parameters of a region, with each counter and each value that stays replaced. `trip` is from
  // bind_trip().
  Values at(const Dim& trip, Values parameters) const;
  bool stays(size_t position) const { return steps_[position] == 0; }
  bool has_counter() const;

  // Imports the loop, in whose body confirm() checks that a trip has done as guessed. If not, what was wrong
  // is forgotten, and the loop is imported again.
  void until_confirmed(const std::function<void()>& import);
  void confirm(const Dim& trip, const Values& next);

  struct Trips {
    Dim count;
    bool is_exact = false;  // nothing else in the condition ends the loop sooner
  };
  // For how many trips, from the first on, a condition holds. It is imported with that trip's values, and
  // dropped.
  std::optional<Trips> trips_while(
      const std::function<Value(const Dim& trip, const Values& carried)>& condition, int64_t first_trip = 0);

  Dim bind_trip(Value parameter, const std::optional<Dim>& limit) const;

 private:
  bool try_and_drop(const std::vector<ir::Type>& parameters, const std::function<void(const Values&)>& body);
  std::optional<Dim> start_of(size_t position) const;

  TranslationBase& translation_;
  Values initial_;
  std::vector<std::optional<int64_t>> steps_;  // what a trip adds; 0 for a value of any type that stays
};

}  // namespace mlpk::import
