// The session's C API: argument checks, and exceptions turned into statuses.
#include "runtime/loader/c_api.h"

#include <algorithm>

#include "mlpk/session.h"
#include "runtime/jit/orc.h"
#include "runtime/jit/session.h"

struct mlpk_session {
  mlpk::jit::Session session;
};

struct mlpk_request {
  mlpk::jit::Request request;
};

namespace {

using mlpk::loader::guarded;
using mlpk::loader::refuse;
using mlpk::loader::required;

constexpr const char* kInMemory = "the package in memory";

mlpk::Bytes take_over(const mlpk_bytes* bytes) {
  const auto release = [given = *required(bytes, "bytes")](const std::byte*) mutable {
    mlpk_bytes_release(&given);
  };
  mlpk::Bytes owned({reinterpret_cast<const std::byte*>(bytes->data), release}, bytes->size);
  required(bytes->data, "bytes->data");
  return owned;
}

void apply(const mlpk_open_options& options, mlpk::jit::Sources& sources) {
  mlpk::loader::check_open_options(options);
  if (options.name != nullptr || (options.flags & MLPK_OPEN_LIST_ONLY) != 0)
    refuse(MLPK_ERROR_ARGUMENT,
           "a session's mlpk_open_options can have neither a name nor MLPK_OPEN_LIST_ONLY");
  sources.open_flags = options.flags;
  if (options.public_key != nullptr) sources.public_key = options.public_key;
}

mlpk::jit::Sources sources_of(const mlpk_session_options& options) {
  if (std::ranges::any_of(options.reserved, std::identity())) {
    refuse(MLPK_ERROR_ARGUMENT,
           "mlpk_session_options has a field that this library does not know\n"
           "  start from all zeros, or use a newer library");
  }
  mlpk::jit::Sources sources;
  for (size_t i = 0; i < options.search_path_count; ++i) {
    sources.folders.emplace_back(required(required(options.search_path, "search_path")[i], "search_path[i]"));
    if (sources.folders.back().empty())
      refuse(MLPK_ERROR_ARGUMENT, "search_path[{}] is empty\n  the current folder is \".\"", i);
  }
  if (options.open != nullptr) apply(*options.open, sources);
  if (options.provider != nullptr) {
    sources.provider = [provider = options.provider,
                        argument = options.provider_argument](mlpk::jit::Request asked) {
      auto* request = new mlpk_request{std::move(asked)};
      const mlpk::jit::Need& need = request->request.need();
      provider(argument, need.package.c_str(), need.importer.empty() ? nullptr : need.importer.c_str(),
               request);
    };
  }
  return sources;
}

}  // namespace

int mlpk_session_create(const mlpk_session_options* options, mlpk_session** session) {
  return guarded([&] {
    *required(session, "session") = nullptr;
    *session = new mlpk_session{
        {sources_of(options == nullptr ? mlpk_session_options{} : *options), mlpk::jit::link_package}};
  });
}

void mlpk_session_destroy(mlpk_session* session) { delete session; }

int mlpk_session_add(mlpk_session* session, const char* path) {
  return guarded([&] { required(session, "session")->session.add_file(required(path, "path")); });
}

int mlpk_session_add_memory(mlpk_session* session, const mlpk_bytes* bytes) {
  return guarded([&] {
    const mlpk::Bytes owned = take_over(bytes);
    required(session, "session")->session.add(owned, kInMemory);
  });
}

int mlpk_session_lookup(mlpk_session* session, const char* package, const char* function, double wait_seconds,
                        mlpk_package** result) {
  return guarded([&] {
    *required(result, "result") = nullptr;
    const auto wiring =
        required(session, "session")->session.look_up(required(package, "package"), function, wait_seconds);
    *result = new mlpk_package{wiring->package, wiring};
  });
}

int mlpk_session_count(const mlpk_session* session, mlpk_session_counts* counts) {
  return guarded([&] { *required(counts, "counts") = required(session, "session")->session.counts(); });
}

int mlpk_request_answer(mlpk_request* request, const char* path) {
  const std::unique_ptr<mlpk_request> ended(request);
  return guarded([&] {
    const auto read = [&](uint32_t flags) {
      return mlpk::loader::package_bytes(required(path, "path"), flags);
    };
    required(request, "request")->request.answer(read, path == nullptr ? "" : path);
  });
}

int mlpk_request_answer_memory(mlpk_request* request, const mlpk_bytes* bytes) {
  const std::unique_ptr<mlpk_request> ended(request);
  return guarded([&] {
    if (request == nullptr) take_over(bytes);
    required(request, "request")->request.answer([&](uint32_t) { return take_over(bytes); }, kInMemory);
  });
}

void mlpk_request_refuse(mlpk_request* request, const char* reason) {
  const std::unique_ptr<mlpk_request> ended(request);
  if (request != nullptr) guarded([&] { request->request.refuse(reason == nullptr ? "" : reason); });
}
