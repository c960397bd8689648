// The C API: argument checks, and exceptions turned into statuses.
#include "runtime/loader/c_api.h"

#include <new>

#include "formats/package/descriptor.h"
#include "runtime/loader/runner.h"

struct mlpk_runner {
  mlpk::loader::Instance instance;
};

namespace {

using mlpk::loader::find_port;
using mlpk::loader::guarded;
using mlpk::loader::package_bytes;
using mlpk::loader::required;

struct LastError {
  std::string message;
  const char* text = "";
};

thread_local LastError last_error;

mlpk::loader::Wiring wiring_of(const mlpk_package& package) {
  return package.wiring ? *package.wiring : mlpk::loader::Wiring{package.open, package.open->code()};
}

mlpk_package* open_bytes(const mlpk::Bytes& bytes, const char* origin, const mlpk_open_options* options) {
  return new mlpk_package{std::make_shared<mlpk::loader::OpenPackage>(
      bytes, origin, options == nullptr ? mlpk_open_options{} : *options)};
}

}  // namespace

int mlpk::loader::record_current_exception() noexcept {
  try {
    const Failure failure = current_failure();
    last_error.message = failure.what();
    last_error.text = last_error.message.c_str();
    return failure.status();
  } catch (const std::bad_alloc&) {
    last_error.text = mlpk_status_text(MLPK_ERROR_MEMORY);
    return MLPK_ERROR_MEMORY;
  }
}

const char* mlpk_last_error() { return last_error.text; }

int mlpk_open(const char* path, const mlpk_open_options* options, mlpk_package** package) {
  return guarded([&] {
    *required(package, "package") = nullptr;
    *package = open_bytes(package_bytes(required(path, "path"), options == nullptr ? 0 : options->flags),
                          path, options);
  });
}

int mlpk_open_memory(const void* data, size_t size, const mlpk_open_options* options,
                     mlpk_package** package) {
  return guarded([&] {
    *required(package, "package") = nullptr;
    *package =
        open_bytes(mlpk::Bytes::borrow(required(data, "data"), size), "the package in memory", options);
  });
}

void mlpk_close(mlpk_package* package) { delete package; }

const char* mlpk_package_name(const mlpk_package* package) {
  return package == nullptr ? nullptr : package->open->name().c_str();
}

const char* mlpk_package_manifest(const mlpk_package* package) {
  return package == nullptr ? nullptr : package->open->manifest_text().c_str();
}

const void* mlpk_package_bytes(const mlpk_package* package, size_t* size) {
  if (size != nullptr) *size = package == nullptr ? 0 : package->open->bytes().size();
  return package == nullptr ? nullptr : package->open->bytes().data();
}

size_t mlpk_package_function_count(const mlpk_package* package) {
  return package == nullptr ? 0 : package->open->listing().size();
}

const mlpk_function* mlpk_package_function(const mlpk_package* package, size_t index) {
  return index < mlpk_package_function_count(package) ? &package->open->listing().function(index) : nullptr;
}

int mlpk_package_find_function(const mlpk_package* package, const char* name,
                               const mlpk_function** function) {
  return guarded([&] {
    *required(function, "function") = nullptr;
    const mlpk::loader::Listing& listing = required(package, "package")->open->listing();
    *function = &listing.function(listing.find(name));
  });
}

int mlpk_function_find_input(const mlpk_function* function, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_port(*required(function, "function"), required(name, "name"), true);
  });
}

int mlpk_function_find_output(const mlpk_function* function, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_port(*required(function, "function"), required(name, "name"), false);
  });
}

int mlpk_runner_create(const mlpk_package* package, const mlpk_options* options, mlpk_runner** runner) {
  return guarded([&] {
    *required(runner, "runner") = nullptr;
    *runner = new mlpk_runner{
        {wiring_of(*required(package, "package")), options == nullptr ? mlpk_options{} : *options}};
  });
}

void mlpk_runner_destroy(mlpk_runner* runner) { delete runner; }

void mlpk_runner_reset(mlpk_runner* runner) {
  if (runner != nullptr) runner->instance.reset();
}

const char* mlpk_runner_variant(const mlpk_runner* runner) {
  return runner == nullptr ? nullptr : runner->instance.variant();
}

int mlpk_runner_output_shapes(mlpk_runner* runner, const char* function, const mlpk_value* inputs,
                              size_t input_count, const mlpk_value* outputs, size_t output_count) {
  return guarded([&] {
    required(runner, "runner")->instance.call(function, {inputs, input_count, outputs, output_count}, false);
  });
}

int mlpk_runner_call(mlpk_runner* runner, const char* function, const mlpk_value* inputs, size_t input_count,
                     const mlpk_value* outputs, size_t output_count) {
  return guarded([&] {
    required(runner, "runner")->instance.call(function, {inputs, input_count, outputs, output_count}, true);
  });
}

int mlpk_describe_file(const char* path, mlpk_bytes* json) {
  return guarded([&] {
    *required(json, "json") = {};
    const mlpk::Bytes file = package_bytes(required(path, "path"), MLPK_OPEN_LIST_ONLY);
    auto* text = new std::string(mlpk::descriptors_json(mlpk::read_descriptors(file, path)));
    *json = {text->data(), text->size(), [](void* owned) { delete static_cast<std::string*>(owned); }, text};
  });
}
