#include <unistd.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/keys.h"
#include "cli/run/preprocessing.h"
#include "cli/signals.h"
#include "formats/base/lists.h"
#include "formats/base/processors.h"
#include "formats/base/suggest.h"
#include "runtime/serve/server.h"
#include "runtime/serve/service.h"

namespace mlpk::cli {
namespace {

constexpr int64_t kMaxThreads = 1024;
constexpr int64_t kMaxCount = 1'000'000;
constexpr int64_t kMaxSeconds = 86'400;

struct Arguments {
  Value host, port, workers, threads, max_body, max_queue, max_connections, timeout, drain_delay,
      max_sequences, sequence_timeout, call_timeout;
  Values packages, keys;
};

// Leaves the default where the flag is not given.
template <class T>
void read_flag(const Value& text, std::string_view flag, int64_t min, int64_t max, T& into) {
  if (text) into = static_cast<T>(parse_integer(*text, flag, min, max));
}

// A file's own name may hold an equals sign.
serve::PackageSource source_of(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || equals > argument.find('/') || access(argument.c_str(), F_OK) == 0)
    return {argument};
  if (equals == 0) misuse("{} has no name before its equals sign", quote(argument));
  return {argument.substr(equals + 1), argument.substr(0, equals)};
}

serve::ServiceOptions service_options(const Arguments& arguments) {
  serve::ServiceOptions options;
  if (arguments.max_body) options.max_body = parse_size(*arguments.max_body, "--max-body");
  if (options.max_body == 0) misuse("--max-body must be more than 0");
  read_flag(arguments.max_sequences, "--max-sequences", 1, kMaxCount, options.max_sequences);
  read_flag(arguments.sequence_timeout, "--sequence-timeout", 1, kMaxSeconds, options.sequence_timeout);
  if (arguments.call_timeout) {
    const double seconds = parse_real(*arguments.call_timeout, "--call-timeout");
    if (seconds <= 0 || seconds > kMaxSeconds)
      misuse("--call-timeout takes seconds, above 0 and up to {}, but has {}", kMaxSeconds,
             quote(*arguments.call_timeout));
    options.call_timeout = std::chrono::duration<double>(seconds);
  }
  return options;
}

serve::ServerOptions server_options(const Arguments& arguments, uint32_t threads) {
  serve::ServerOptions options = {.log = [](const std::string& message) { report("error", message); }};
  options.host = arguments.host.value_or(options.host);
  if (options.host.empty()) misuse("--host is empty\n  :: stands for every address of this machine");
  options.workers = std::max<int64_t>(usable_processors() / threads, 1);
  read_flag(arguments.port, "--port", 0, UINT16_MAX, options.port);
  read_flag(arguments.workers, "--workers", 1, kMaxThreads, options.workers);
  read_flag(arguments.max_queue, "--max-queue", 0, kMaxCount, options.max_queue);
  read_flag(arguments.max_connections, "--max-connections", 1, kMaxCount, options.max_connections);
  read_flag(arguments.timeout, "--timeout", 1, kMaxSeconds, options.timeout);
  read_flag(arguments.drain_delay, "--drain-delay", 0, kMaxSeconds, options.drain_delay);
  return options;
}

std::string models_text(const std::vector<serve::Model>& models) {
  Rows rows;
  for (const serve::Model& model : models) {
    rows.push_back({"/v2/models/" + model.name,
                    manifest::signature_text(model.function) + (model.stateful ? ", stateful" : "")});
  }
  return table(rows, "<<");
}

void serve_packages(const Arguments& arguments) {
  if (arguments.packages.empty()) misuse("PACKAGE is missing");
  const auto sources = mapped<serve::PackageSource>(arguments.packages, source_of);
  uint32_t threads = 1;
  read_flag(arguments.threads, "--threads", 1, kMaxThreads, threads);
  const serve::ServiceOptions limits = service_options(arguments);
  const serve::ServerOptions options = server_options(arguments, threads);
  const TrustedKeys keys(arguments.keys);

  serve::Service service(serve::load_models(sources, keys.pem(), threads), limits);
  serve::Server server(service, options);
  const GracefulStop stop([&] {
    server.drain();
    note("stopping once the open requests are answered; a second signal stops at once");
  });
  if (!server.is_loopback())
    note("whoever can reach this address can call the models: there is no login or TLS");
  print(fmt::format("serving on {} with {}\n{}", server.url(), counted(options.workers, "worker"),
                    models_text(service.models())));
  server.run();
}

}  // namespace

Command serve_command() {
  const auto a = std::make_shared<Arguments>();
  return {
      .name = "serve",
      .summary = "Offer packages' functions over HTTP, by the Open Inference Protocol",
      .usage = "[NAME=]PACKAGE... [--host H] [--port P] [OPTIONS]",
      .examples = {"mlpack serve digits.mlpk", "curl http://127.0.0.1:8000/v2/models/digits",
                   "mlpack serve old=v1.mlpk new=v2.mlpk --host :: --key key.pub.pem"},
      .flags =
          {
              {"PACKAGE", "", "The packages; NAME=PACKAGE serves one under another name", &a->packages},
              {"--host", "H", "The address to listen on (default: 127.0.0.1)", &a->host},
              {"--port", "P", "The port; 0 takes a free one (default: 8000)", &a->port},
              {"--workers", "N", "Calls at a time (default: the processors, over --threads)", &a->workers},
              {"--threads", "N", "Threads for each call (default: 1)", &a->threads},
              key_flag(a->keys),
              {"--drain-delay", "SECONDS", "How long to go on accepting after SIGTERM (default: 0)",
               &a->drain_delay},
              {"--max-body", "SIZE", "The largest request (default: 64M)", &a->max_body, "Limits"},
              {"--max-queue", "N", "Requests that may wait for a worker (default: 256)", &a->max_queue,
               "Limits"},
              {"--max-connections", "N", "Open connections (default: 4096)", &a->max_connections, "Limits"},
              {"--timeout", "SECONDS", "For a client to send, to receive or to idle (default: 60)",
               &a->timeout, "Limits"},
              {"--call-timeout", "SECONDS", "For a model to answer (default: 30)", &a->call_timeout,
               "Limits"},
              {"--max-sequences", "N", "States to hold for stateful models (default: 256)", &a->max_sequences,
               "Limits"},
              {"--sequence-timeout", "SECONDS", "How long to hold one that is not used (default: 60)",
               &a->sequence_timeout, "Limits"},
          },
      .run = [a] { serve_packages(*a); }};
}

}  // namespace mlpk::cli
