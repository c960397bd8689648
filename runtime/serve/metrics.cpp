#include "runtime/serve/metrics.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

namespace mlpk::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

template <class T>
std::string single(std::string_view name, std::string_view type, std::string_view help, T value) {
  return heading(name, type, help) + fmt::format("{} {}\n", name, value);
}

std::string model_label(std::string_view name) {
  std::string label = "model=\"";
  for (const char c : name) {
    if (c == '\\' || c == '"' || c == '\n') label += '\\';
    label += c == '\n' ? 'n' : c;
  }
  return label + '"';
}

int64_t resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  sum += seconds;
}

std::string Metrics::Histogram::text(std::string_view name, std::string_view label) const {
  std::string lines;
  uint64_t total = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    total += counts[i];
    lines += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name, label,
                         i < kBounds.size() ? fmt::format("{}", kBounds[i]) : "+Inf", total);
  }
  return lines + fmt::format("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", name, label, sum, total);
}

Metrics::Metrics(const std::vector<Model>& models) {
  for (const Model& model : models) series_.try_emplace(model.name);
}

void Metrics::count_request(const Model& model, Status status, double seconds) {
  const std::scoped_lock lock(mutex_);
  Series& series = series_.at(model.name);
  ++series.requests[status];
  if (status == Status::Ok) series.request_seconds.add(seconds);
}

void Metrics::count_call(const Model& model, double seconds) {
  const std::scoped_lock lock(mutex_);
  series_.at(model.name).call_seconds.add(seconds);
}

std::string Metrics::text(size_t sequences) const {
  constexpr std::string_view kRequests = "mlpk_requests_total";
  constexpr std::string_view kRequestTimes = "mlpk_request_duration_seconds";
  constexpr std::string_view kCallTimes = "mlpk_call_duration_seconds";
  std::string requests = heading(kRequests, "counter", "Inference requests, by the status of the answer.");
  std::string request_times =
      heading(kRequestTimes, "histogram", "From a successful request's headers until its answer is ready.");
  std::string call_times = heading(kCallTimes, "histogram", "The part of that in the model's own code.");
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, series] : series_) {
      const std::string label = model_label(name);
      for (const auto& [status, count] : series.requests)
        requests +=
            fmt::format("{}{{{},code=\"{}\"}} {}\n", kRequests, label, static_cast<int>(status), count);
      request_times += series.request_seconds.text(kRequestTimes, label);
      call_times += series.call_seconds.text(kCallTimes, label);
    }
  }
  return requests + request_times + call_times +
         single("mlpk_requests_in_flight", "gauge", "Inference requests that are admitted and unanswered.",
                in_flight.load()) +
         single("mlpk_requests_running", "gauge", "Those of them that a worker has.", running.load()) +
         single("mlpk_sequences", "gauge", "Sequences whose state is held.", sequences) +
         single("mlpk_connections", "gauge", "Open connections.", connections.load()) +
         single("process_resident_memory_bytes", "gauge", "Memory in use.", resident_bytes()) +
         single("process_cpu_seconds_total", "counter", "Processor time used.",
                static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

}  // namespace mlpk::serve
