#include "runtime/serve/service.h"

#include <random>

#include "formats/base/suggest.h"
#include "formats/package/strings.h"
#include "formats/value/json.h"
#include "runtime/loader/tensor_call.h"
#include "runtime/serve/generated/inference.h"
#include "runtime/serve/inflate.h"
#include "runtime/serve/response.h"
#include "runtime/serve/route.h"

namespace mlpk::serve {
namespace {

using Clock = std::chrono::steady_clock;

// A function fails for its arguments or its state, which are the client's. The rest are the server's.
Status status_of(const LoaderError& error) {
  switch (error.status()) {
    case MLPK_ERROR_SHAPE:
    case MLPK_ERROR_RANGE:
    case MLPK_ERROR_INDEX:
    case MLPK_ERROR_BOUND:
    case MLPK_ERROR_ARGUMENT:
    case MLPK_ERROR_TEXT:
    case MLPK_ERROR_CONTEXT:
    case MLPK_ERROR_STATE: return Status::BadRequest;
    case MLPK_ERROR_IO:
    case MLPK_ERROR_MEMORY: return Status::Unavailable;
    default: return Status::Internal;
  }
}

// For the exception that is being handled.
Reply failure_reply() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return error_reply(refusal.status(), refusal.what());
  } catch (const Error& error) {
    return error_reply(Status::BadRequest, error.what());
  } catch (const LoaderError& error) {
    return error_reply(status_of(error), error.what());
  } catch (const std::bad_alloc&) {
    return error_reply(Status::Unavailable, "the server has not enough memory for this request");
  } catch (const std::exception& error) {
    return error_reply(Status::Internal, fmt::format("{}\n  this is a bug in mlpack", error.what()));
  }
}

// Each new conversation starts from a reset, after which an instance would always draw the same tokens.
void draw_seed(const manifest::Function& function, Request& request) {
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    if (function.inputs[i].name == "seed" && function.inputs[i].fallback && request.inputs[i].as_int(0) == -1)
      request.inputs[i] = Tensor::from_ints(function.inputs[i].dtype, {}, Extents{std::random_device()()});
  }
}

Reply server_metadata() {
  const inference::ServerMetadata metadata = {
      .name = "mlpack",
      .version = MLPK_VERSION,
      .extensions = {"binary_tensor_data", "model_configuration", "sequence"}};
  return {.body = value::to_json(metadata, value::JsonStyle::Compact)};
}

}  // namespace

Service::Service(std::vector<Model> models, const ServiceOptions& options)
    : models_(std::move(models)),
      options_(options),
      metrics_(models_),
      sequences_(options.max_sequences, options.sequence_timeout) {}

std::variant<Reply, const Model*> Service::route(std::string_view method, std::string_view target) try {
  const Route route = parse_route(target);
  if (route.method != (method == "HEAD" ? "GET" : method)) {
    Reply reply = error_reply(Status::WrongMethod, fmt::format("{} takes {}, not {}", quote(target),
                                                               route.method, printable(method)));
    reply.headers.emplace_back("Allow", route.method == "GET" ? "GET, HEAD" : route.method);
    return reply;
  }
  const Model* model = route.model ? &find_model(models_, *route.model) : nullptr;
  if (model != nullptr && route.version && *route.version != model->version) {
    refuse(Status::NotFound, "{} has no version {}\n  its version is {}", quote(model->name),
           quote(*route.version), quote(model->version));
  }
  switch (route.endpoint) {
    case Endpoint::Server: return server_metadata();
    case Endpoint::Live: return Reply{.body = R"({"live":true})"};
    case Endpoint::Ready: return readiness(model);
    case Endpoint::Index: return index();
    case Endpoint::Metrics:
      return Reply{.body = metrics_.text(sequences_.count()),
                   .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    case Endpoint::Model: MLPK_ASSERT(model != nullptr); return metadata_reply(*model);
    case Endpoint::ModelConfig: MLPK_ASSERT(model != nullptr); return configuration_reply(*model);
    case Endpoint::Infer: return model;
  }
  bug("a route has no endpoint");
} catch (const std::exception&) {
  return failure_reply();
}

void Service::set_stopping(std::chrono::seconds delay) {
  last_deadline_ = Clock::now() + delay + std::chrono::duration_cast<Clock::duration>(options_.call_timeout);
  stopping_ = true;
}

Reply Service::readiness(const Model* model) const {
  const bool ready = !stopping_;
  const std::string name = model != nullptr ? fmt::format(R"("name":{},)", json_string(model->name)) : "";
  return {ready ? Status::Ok : Status::Unavailable, fmt::format(R"({{{}"ready":{}}})", name, ready)};
}

Reply Service::index() const {
  value::Node list{.kind = value::Node::Kind::Array};
  for (const Model& model : models_) {
    list.items.push_back(to_node(inference::ModelListing{
        .name = model.name, .version = model.version, .state = stopping_ ? "UNAVAILABLE" : "READY"}));
  }
  return {.body = value::print_json(list, value::JsonStyle::Compact)};
}

Reply Service::infer(const Model& model, const Upload& upload) {
  const Tally running(metrics_.running);
  try {
    Request request = parse_request(
        model.function, decode_body(upload.body, upload.encoding, options_.max_body), upload.json_length);
    std::vector<Tensor> outputs;
    if (model.function.converses) draw_seed(model.function, request);
    if (model.function.converses && request.sequence.id.empty()) {
      const RunnerPool::Lease runner = model.runners->take();
      runner->reset();
      outputs = call(model, request, *runner);
    } else if (model.stateful) {
      sequences_.step(model, request.sequence,
                      [&](Runner& runner) { outputs = call(model, request, runner); });
    } else {
      outputs = call(model, request, *model.runners->take());
    }
    return inference_reply(model, request, outputs);
  } catch (const std::exception&) {
    return failure_reply();
  }
}

std::vector<Tensor> Service::call(const Model& model, const Request& request, Runner& runner) {
  TensorCall call(runner, model.function.name, add_text_bytes(model.whole.inputs, request.inputs));
  const Clock::time_point start = Clock::now();
  const Clock::time_point own_deadline =
      start + std::chrono::duration_cast<Clock::duration>(options_.call_timeout);
  call_deadline = std::min(own_deadline, last_deadline_.load());
  try {
    call.run();
  } catch (const LoaderError& error) {
    if (error.status() != MLPK_ERROR_STOPPED) throw;
    if (call_deadline < own_deadline)
      refuse(Status::Unavailable, "the server stopped before the call had ended");
    refuse(Status::TimedOut,
           "the call was ended after {:g} s\n  give it less to do, or raise the server's --call-timeout",
           options_.call_timeout.count());
  }
  metrics_.count_call(model, std::chrono::duration<double>(Clock::now() - start).count());

  const bool has_strings = model.whole.outputs.size() > model.function.outputs.size();
  std::vector<Tensor> outputs(model.whole.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (has_strings || contains(request.outputs, i, &WantedOutput::index)) outputs[i] = call.output(i);
  }
  outputs = take_text_bytes(model.whole.outputs, std::move(outputs));
  return mapped<Tensor>(request.outputs, [&](const WantedOutput& wanted) { return outputs[wanted.index]; });
}

}  // namespace mlpk::serve
