// The Open Inference Protocol, apart from sockets: a request's method, path and body in, a Reply out.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/serve/metrics.h"
#include "runtime/serve/model.h"
#include "runtime/serve/sequences.h"

namespace mlpk::serve {

struct ServiceOptions {
  size_t max_body = size_t{64} << 20;
  size_t max_sequences = 256;
  std::chrono::seconds sequence_timeout{60};
  std::chrono::duration<double> call_timeout{30};
};

// The body of an inference request, with the headers that say how to read it.
struct Upload {
  Bytes body;
  std::string encoding;
  std::optional<std::string> json_length;
};

// Any thread may use it. What is wrong with a request becomes a Reply, and not an exception.
class Service {
 public:
  Service(std::vector<Model> models, const ServiceOptions& options);

  // The answer, where that needs neither a body nor time. Otherwise the model to give to infer().
  std::variant<Reply, const Model*> route(std::string_view method, std::string_view target);

  Reply infer(const Model& model, const Upload& upload);

  // From now on the readiness checks fail. Calls go on for `delay`, and then for one call_timeout in all.
  void set_stopping(std::chrono::seconds delay);
  bool stopping() const { return stopping_; }

  const std::vector<Model>& models() const { return models_; }
  const ServiceOptions& options() const { return options_; }
  Metrics& metrics() { return metrics_; }

 private:
  Reply readiness(const Model* model) const;
  Reply index() const;
  std::vector<Tensor> call(const Model& model, const Request& request, Runner& runner);

  std::vector<Model> models_;
  ServiceOptions options_;
  Metrics metrics_;
  Sequences sequences_;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::chrono::steady_clock::time_point> last_deadline_ =
      std::chrono::steady_clock::time_point::max();
};

}  // namespace mlpk::serve
