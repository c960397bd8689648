// The loader for C++17 and later: owners for the C API's handles, with failures as exceptions.
//
//   mlpk::Package package("digits.mlpk");
//   mlpk::Runner runner(package);
//   mlpk::Call call(runner, "predict");
//   call.set_input("image", pixels, {1, 64});
//   call.run();
//   const float* scores = call.output_data<float>("scores");
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mlpk/loader.h"

namespace mlpk {

class LoaderError : public std::runtime_error {
 public:
  LoaderError(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }  // an mlpk_status

 private:
  int status_;
};

inline void check_status(int status) {
  if (status != MLPK_OK) throw LoaderError(status, mlpk_last_error());
}

template <class T>
constexpr mlpk_dtype dtype_of() {
  static_assert(std::is_arithmetic_v<T>, "other element types are given as an mlpk_dtype");
  uint8_t code = std::is_signed_v<T> ? MLPK_DTYPE_INT : MLPK_DTYPE_UINT;
  if (std::is_floating_point_v<T>) code = MLPK_DTYPE_FLOAT;
  if (std::is_same_v<T, bool>) code = MLPK_DTYPE_BOOL;
  return {code, sizeof(T) * 8, 1};
}

// Copies share the open package.
class Package {
 public:
  explicit Package(const std::string& path, const mlpk_open_options& options = {}) {
    mlpk_package* package = nullptr;
    check_status(mlpk_open(path.c_str(), &options, &package));
    handle_.reset(package, mlpk_close);
  }
  // The bytes must outlive the package and its runners.
  Package(const void* data, size_t size, const mlpk_open_options& options = {}) {
    mlpk_package* package = nullptr;
    check_status(mlpk_open_memory(data, size, &options, &package));
    handle_.reset(package, mlpk_close);
  }
  // Takes over a handle, such as one from mlpk_session_lookup.
  explicit Package(mlpk_package* package) : handle_(package, mlpk_close) {}

  const mlpk_package* get() const { return handle_.get(); }
  const char* name() const { return mlpk_package_name(get()); }
  const char* manifest() const { return mlpk_package_manifest(get()); }  // JSON

  std::vector<const mlpk_function*> functions() const {
    std::vector<const mlpk_function*> all(mlpk_package_function_count(get()));
    for (size_t i = 0; i < all.size(); ++i) all[i] = mlpk_package_function(get(), i);
    return all;
  }

  // An empty name stands for the only function.
  const mlpk_function& function(const std::string& name = {}) const {
    const mlpk_function* found = nullptr;
    check_status(mlpk_package_find_function(get(), name.empty() ? nullptr : name.c_str(), &found));
    return *found;
  }

 private:
  std::shared_ptr<mlpk_package> handle_;
};

inline size_t input_index(const mlpk_function& function, const std::string& name) {
  size_t index = 0;
  check_status(mlpk_function_find_input(&function, name.c_str(), &index));
  return index;
}

inline size_t output_index(const mlpk_function& function, const std::string& name) {
  size_t index = 0;
  check_status(mlpk_function_find_output(&function, name.c_str(), &index));
  return index;
}

// An instance with its workspace, state and threads, for one thread at a time.
class Runner {
 public:
  explicit Runner(Package package, const mlpk_options& options = {}) : package_(std::move(package)) {
    mlpk_runner* runner = nullptr;
    check_status(mlpk_runner_create(package_.get(), &options, &runner));
    handle_.reset(runner);
  }

  mlpk_runner* get() const { return handle_.get(); }
  const Package& package() const { return package_; }
  const char* variant() const { return mlpk_runner_variant(get()); }
  void reset() { mlpk_runner_reset(get()); }

 private:
  struct Destroy {
    void operator()(mlpk_runner* runner) const { mlpk_runner_destroy(runner); }
  };
  Package package_;
  std::unique_ptr<mlpk_runner, Destroy> handle_;
};

// The arguments of one function of a runner, which must outlive it. It borrows the inputs' data and owns the
// outputs. Running it again allocates only if an output has grown.
class Call {
 public:
  explicit Call(Runner& runner, const std::string& function = {})
      : runner_(runner.get()),
        function_(&runner.package().function(function)),
        slots_(size_t{function_->input_count} + function_->output_count) {
    for (Slot& slot : slots_) values_.push_back({0, &slot.tensor});
    for (size_t i = 0; i < function_->output_count; ++i) {
      const mlpk_port& port = function_->outputs[i];
      fill(function_->input_count + i, nullptr, port.dtype, {port.shape, port.shape + port.rank});
      outputs_vary_ |= std::any_of(port.shape, port.shape + port.rank, [](int64_t n) { return n < 0; });
    }
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  Call(Call&&) = default;
  Call& operator=(Call&&) = default;
  ~Call() = default;

  const mlpk_function& function() const { return *function_; }

  void set_input(const std::string& name, const void* data, mlpk_dtype dtype, std::vector<int64_t> shape) {
    fill(input_index(*function_, name), data, dtype, std::move(shape));
  }
  template <class T>
  void set_input(const std::string& name, const T* data, std::vector<int64_t> shape) {
    set_input(name, data, dtype_of<T>(), std::move(shape));
  }

  void run() {
    if (outputs_vary_ || !sized_) size_outputs();
    check_status(invoke(mlpk_runner_call));
  }

  // A result of the last run, with its real shape. It is valid until the next run.
  const mlpk_tensor& output(size_t index) const { return slots_.at(function_->input_count + index).tensor; }
  const mlpk_tensor& output(const std::string& name) const { return output(output_index(*function_, name)); }

  template <class T>
  const T* output_data(const std::string& name) const {
    const mlpk_tensor& tensor = output(name);
    if (tensor.dtype.code != dtype_of<T>().code || tensor.dtype.bits != dtype_of<T>().bits) {
      throw LoaderError(MLPK_ERROR_DTYPE,
                        "output \"" + name + "\" has another element type\n  " + function_->signature);
    }
    return static_cast<const T*>(tensor.data);
  }

 private:
  // Kernels are fastest on whole cache lines.
  struct alignas(64) Line {
    unsigned char bytes[64];
  };
  struct Slot {
    mlpk_tensor tensor{};
    std::vector<int64_t> shape;
    std::vector<Line> storage;
  };

  void fill(size_t index, const void* data, mlpk_dtype dtype, std::vector<int64_t> shape) {
    Slot& slot = slots_[index];
    slot.shape = std::move(shape);
    slot.tensor = mlpk_make_tensor(data, dtype, static_cast<int32_t>(slot.shape.size()), slot.shape.data());
    values_[index].kind = MLPK_VALUE_TENSOR;
  }

  int invoke(decltype(&mlpk_runner_call) entry) const {
    return entry(runner_, function_->name, values_.data(), function_->input_count,
                 values_.data() + function_->input_count, function_->output_count);
  }

  void size_outputs() {
    check_status(invoke(mlpk_runner_output_shapes));
    for (size_t i = function_->input_count; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      const size_t lines = (mlpk_tensor_bytes(&slot.tensor) + sizeof(Line) - 1) / sizeof(Line);
      if (lines > slot.storage.size()) slot.storage.resize(lines);
      slot.tensor.data = slot.storage.data();
    }
    sized_ = true;
  }

  mlpk_runner* runner_;
  const mlpk_function* function_;
  std::vector<Slot> slots_;  // the inputs, then the outputs
  std::vector<mlpk_value> values_;
  bool outputs_vary_ = false;
  bool sized_ = false;
};

}  // namespace mlpk
