#include "runtime/loader/diagnosis.h"

#include <map>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/size_rule.h"
#include "formats/tensor/tensor.h"
#include "runtime/core/src/mlpk_entry.h"
#include "runtime/loader/listing.h"

namespace mlpk::loader {
namespace {

std::string range_advice(const manifest::Port& input, const std::string& dimension) {
  if (input.picture) return "";
  if (input.text == manifest::TextPart::Whole) return "\n  --bound text=BYTES sets the most at build time";
  return fmt::format("\n  --dim {}=MIN..MAX sets the range at build time", dimension);
}

// Each check gives a message, or an empty string where it finds nothing wrong.
class Diagnosis {
 public:
  explicit Diagnosis(const FailedCall& call)
      : call_(call), function_(*call.function), given_(call.arguments), name_(printable(function_.name)) {}

  std::string message() {
    std::string text = check_counts();
    for (size_t i = 0; text.empty() && i < given_.input_count; ++i) text = check_input(i);
    if (text.empty()) text = check_outputs();
    if (text.empty()) return explain_status();
    return text + "\n  " + printable(function_.signature);
  }

 private:
  std::string subject(const mlpk_port& port, bool is_input) const {
    return fmt::format("{} {} of {}", is_input ? "input" : "output", quote(port.name), name_);
  }

  std::string check_counts() const {
    if (given_.input_count != function_.input_count || given_.output_count != function_.output_count) {
      return fmt::format("{} takes {} input(s) and {} output(s), but was given {} and {}", name_,
                         function_.input_count, function_.output_count, given_.input_count,
                         given_.output_count);
    }
    if ((given_.input_count > 0 && given_.inputs == nullptr) ||
        (given_.output_count > 0 && given_.outputs == nullptr)) {
      return fmt::format("{} was given a null array of inputs or outputs", name_);
    }
    return {};
  }

  std::string check_memory(const std::string& subject, const mlpk_value& value) const {
    const mlpk_tensor& tensor = *mlpk_value_tensor(&value);
    if (tensor.device_type != MLPK_DEVICE_CPU) {
      return fmt::format("{} must be in the CPU's memory, but is on device type {}", subject,
                         tensor.device_type);
    }
    if (mlpk_is_dense(&tensor) == 0) {
      return fmt::format("{} must be dense and row-major, but has other strides\n  pass a contiguous copy",
                         subject);
    }
    if (!call_.with_data) return {};
    if (tensor.data == nullptr && mlpk_tensor_bytes(&tensor) > 0) return subject + " has a null data pointer";
    const size_t alignment = (tensor.dtype.bits + 7) / 8;
    if (reinterpret_cast<uintptr_t>(mlpk_value_data(&value)) % alignment != 0) {
      return fmt::format("{} must be aligned to {} bytes", subject, alignment);
    }
    return {};
  }

  static bool has_wrong_type(const mlpk_port& port, const mlpk_tensor& tensor) {
    const int status = mlpk_check_port(&port, &tensor);
    return status != MLPK_OK && status != MLPK_ERROR_LAYOUT;
  }

  std::string check_input(size_t index) {
    const mlpk_port& port = function_.inputs[index];
    const mlpk_tensor* tensor = mlpk_value_tensor(&given_.inputs[index]);
    const std::string expected =
        fmt::format("{} must be {}", subject(port, true), type_text(function_, port, true));
    if (tensor == nullptr) return expected + ", but is missing";
    const std::string mismatch = fmt::format("{}, but is {}", expected, type_text(*tensor));
    if (has_wrong_type(port, *tensor)) return mismatch;
    for (int32_t axis = 0; axis < port.rank; ++axis) {
      if (port.shape[axis] >= 0) continue;
      const std::string reason = check_dimension(-1 - port.shape[axis], tensor->shape[axis], port);
      if (!reason.empty()) return mismatch + reason;
    }
    if (tensor->data == nullptr && call_.details->inputs.at(index).fallback) return {};
    return check_memory(subject(port, true), given_.inputs[index]);
  }

  std::string check_dimension(int64_t index, int64_t value, const mlpk_port& port) {
    const mlpk_dimension& dimension = function_.dimensions[index];
    const std::string name = printable(dimension.name);
    if (value < dimension.min || value > dimension.max) {
      return fmt::format("\n  {} is {}, outside the range {}..{} that the package was built for{}", name,
                         value, dimension.min, dimension.max,
                         range_advice(call_.details->inputs.at(&port - function_.inputs), name));
    }
    const Binding& first = bindings_.try_emplace(index, Binding{value, port.name}).first->second;
    if (first.value == value) return {};
    return fmt::format("\n  {} is {} here, but {} in input {}", name, value, first.value, quote(first.input));
  }

  // The inputs are known to be right, so the code can say what it wants of the outputs.
  std::string check_outputs() const {
    std::vector<std::vector<int64_t>> shapes(function_.output_count);
    std::vector<mlpk_tensor> wanted(shapes.size());
    std::vector<mlpk_value> values(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      const mlpk_port& port = function_.outputs[i];
      shapes[i].resize(port.rank);
      wanted[i] = mlpk_make_tensor(nullptr, port.dtype, port.rank, shapes[i].data());
      values[i] = {MLPK_VALUE_TENSOR, &wanted[i]};
    }
    if (function_.output_shapes(call_.instance, given_.inputs, given_.input_count, values.data(),
                                values.size()) != MLPK_OK) {
      return {};
    }
    std::string text;
    for (size_t i = 0; text.empty() && i < wanted.size(); ++i) text = check_output(i, wanted[i]);
    return text;
  }

  std::string check_output(size_t index, const mlpk_tensor& wanted) const {
    mlpk_port port = function_.outputs[index];
    port.shape = wanted.shape;
    const mlpk_tensor* tensor = mlpk_value_tensor(&given_.outputs[index]);
    const std::string expected = fmt::format("{} must be {}", subject(port, false), type_text(wanted));
    if (tensor == nullptr) return expected + ", but is missing";
    if (!call_.with_data) {
      if (mlpk_check_rank(&port, tensor) == MLPK_OK) return {};
      return fmt::format("{} must come with an ndim of {} and room for its shape", subject(port, false),
                         port.rank);
    }
    if (has_wrong_type(port, *tensor)) return fmt::format("{}, but is {}", expected, type_text(*tensor));
    return check_memory(subject(port, false), given_.outputs[index]);
  }

  std::string state_line() const {
    std::vector<std::string> states;
    for (const manifest::State& state : call_.details->states) {
      states.push_back(fmt::format("{}: {} (at most {})", state.input.name, manifest::type_text(state.input),
                                   describe(state.input.dtype, state.input.max_shape)));
    }
    return list_line("state", states);
  }

  std::string inputs_line() const {
    std::vector<std::string> inputs(given_.input_count);
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] =
          fmt::format("{}: {}", function_.inputs[i].name, type_text(*mlpk_value_tensor(&given_.inputs[i])));
    }
    return list_line("inputs", inputs);
  }

  std::string misfit_line(std::string_view numbers) const {
    const auto& [first, second, text] = call_.misfit;
    if (text == nullptr && first == second) return {};
    return fmt::format("\n  {}{}", printable(text != nullptr ? text : "sizes within the model do not fit"),
                       fmt::format(fmt::runtime(numbers), first, second));
  }

  std::string rule_lines() const {
    std::string text;
    for (const auto& [index, binding] : bindings_) {
      const std::vector<manifest::Dimension>& dims = call_.details->free_dims;
      if (index >= std::ssize(dims) || manifest::nearest_working(dims[index], binding.value) == binding.value)
        continue;
      text += fmt::format("\n  {} must be {}, but is {}", printable(dims[index].name),
                          manifest::rule_text(dims[index]), binding.value);
    }
    return text;
  }

  // The arguments look right, so it was their values or the state.
  std::string explain_status() const {
    std::string text = fmt::format("{} failed: {}", name_, mlpk_status_text(call_.status));
    switch (call_.status) {
      case MLPK_ERROR_STATE:
        return text + state_line() + "\n  reset the instance, or build with a larger range in --dim";
      case MLPK_ERROR_INDEX:
        return text + "\n  a value that the model uses as an index points outside its tensor";
      case MLPK_ERROR_SHAPE:
        text += "\n  each size is in range, but the model cannot combine them" +
                misfit_line("; they are {} and {}") + rule_lines() + inputs_line();
        if (call_.details->states.empty()) return text;
        return text + state_line() + "\n  a dimension that the state shares can change only after a reset";
      case MLPK_ERROR_BOUND:
        return text + misfit_line(": it is {}, and the bound is {}") +
               "\n  give the call less to do, or build with a larger --bound";
      case MLPK_ERROR_TEXT:
        return text + fmt::format("\n  no character starts at byte {} of {}", call_.misfit.first,
                                  call_.misfit.second);
      case MLPK_ERROR_CONTEXT:
        return text + misfit_line(" has {} tokens, and the context is {}") +
               fmt::format("\n  give a shorter text, {}or build with a larger --context",
                           call_.details->converses ? "reset the conversation, " : "");
      case MLPK_ERROR_ARGUMENT:
        return call_.misfit.text != nullptr
                   ? fmt::format("{} failed: {}", name_, printable(call_.misfit.text))
                   : text;
      default: return text;
    }
  }

  struct Binding {
    int64_t value;
    const char* input;
  };

  const FailedCall& call_;
  const mlpk_function& function_;
  const Arguments& given_;
  std::string name_;
  std::map<int64_t, Binding> bindings_;  // by dimension: where it was first seen
};

}  // namespace

std::string diagnose(const FailedCall& call) { return Diagnosis(call).message(); }

}  // namespace mlpk::loader
