// What the server has done, in Prometheus's text format. Labels come from the served packages and never from
// a request, so the number of series is bounded.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/serve/model.h"
#include "runtime/serve/reply.h"

namespace mlpk::serve {

// Counts itself in a gauge for as long as it lives.
class Tally {
 public:
  explicit Tally(std::atomic<size_t>& gauge) : gauge_(gauge) { ++gauge_; }
  ~Tally() { --gauge_; }
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;

 private:
  std::atomic<size_t>& gauge_;
};

// Any thread may use it.
class Metrics {
 public:
  explicit Metrics(const std::vector<Model>& models);

  void count_request(const Model& model, Status status, double seconds);
  void count_call(const Model& model, double seconds);

  std::string text(size_t sequences) const;

  std::atomic<size_t> connections = 0;
  std::atomic<size_t> in_flight = 0;  // requests that have arrived whole, and whose answers are not ready
  std::atomic<size_t> running = 0;    // those of them that a worker has

 private:
  static constexpr std::array kBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                         0.05,   0.1,     0.25,   0.5,   1.0,    2.5,   5.0,  10.0};
  struct Histogram {
    std::array<uint64_t, kBounds.size() + 1> counts{};
    double sum = 0;

    void add(double seconds);
    std::string text(std::string_view name, std::string_view label) const;
  };
  struct Series {
    std::map<Status, uint64_t> requests = {{Status::Ok, 0}};
    Histogram request_seconds;
    Histogram call_seconds;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Series> series_;  // by model
};

}  // namespace mlpk::serve
