#include "cli/run/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "cli/console.h"
#include "formats/error.h"
#include "formats/suggest.h"
#include "formats/tensors/tensor_file.h"
#include "formats/tensors/test_vector.h"
#include "formats/tensors/zip.h"

namespace mlpk::cli {
namespace {

// As TFLite's own QUANTIZE does: in float32, with ties away from zero. NaN becomes the zero point.
Tensor quantized(const Tensor& reals, DType dtype, const manifest::Quantization& quantization) {
  Tensor result = Tensor::zeros(dtype, reals.shape());
  for (int64_t i = 0; i < reals.size(); ++i) {
    const float steps = static_cast<float>(reals.as_double(i)) / static_cast<float>(quantization.scale);
    result.set_double(
        i, (std::isnan(steps) ? 0 : std::round(steps)) + static_cast<double>(quantization.zero_point));
  }
  return result;
}

// A tensor that does not fit is left as it is, so that the refusal names the type that its file has.
bool fits(const Tensor& tensor, const manifest::Port& port) {
  return std::ranges::equal(tensor.shape(), port.shape, [](int64_t size, const auto& wanted) {
    const auto* fixed = std::get_if<int64_t>(&wanted);
    return fixed == nullptr || *fixed == size;
  });
}

class Gatherer {
 public:
  explicit Gatherer(const manifest::Function& function)
      : function_(function), slots_(function.inputs.size()) {}

  void add(const std::string& argument) {
    // Names and paths may both hold '=', so the longest name of an input that fits decides.
    for (size_t at = argument.rfind('='); at != std::string::npos && at > 0;
         at = argument.rfind('=', at - 1)) {
      const std::string name = argument.substr(0, at);
      if (const auto index = find(name))
        return assign(*index, read_tensor_file(argument.substr(at + 1), name));
    }
    const size_t equals = argument.find('=');
    if (equals != std::string::npos && access(argument.c_str(), F_OK) != 0)
      refuse_name(argument.substr(0, equals), "");
    add_file(argument);
  }

  std::vector<Tensor> finish(bool make_up) {
    for (const auto& [path, stored] : unnamed_) {
      const auto free = std::find(slots_.begin(), slots_.end(), std::nullopt);
      if (free == slots_.end()) {
        fail("{} is one input too many: {} takes {}\n  {}", path, quote(function_.name), slots_.size(),
             signature());
      }
      assign(free - slots_.begin(), stored);
    }
    std::vector<Tensor> inputs;
    std::vector<std::string> missing;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!slots_[i]) missing.push_back(quote(function_.inputs[i].name));
    }
    if (!missing.empty() && !make_up) {
      fail(
          "{} lacks the input {}\n  {}\n  give each with -i INPUT=FILE, or use --bench to run on random "
          "values",
          quote(function_.name), joined(missing), signature());
    }
    for (size_t i = 0; i < slots_.size(); ++i) inputs.push_back(slots_[i] ? *slots_[i] : random_input(i));
    return inputs;
  }

 private:
  std::string signature() const { return printable(manifest::signature_text(function_)); }

  std::optional<size_t> find(const std::string& name) const {
    const auto port = std::ranges::find(function_.inputs, name, &manifest::Port::name);
    return port == function_.inputs.end() ? std::nullopt
                                          : std::optional<size_t>(port - function_.inputs.begin());
  }

  [[noreturn]] void refuse_name(const std::string& name, const std::string& where) const {
    std::vector<std::string> names;
    std::vector<std::string> shown;
    for (const manifest::Port& port : function_.inputs) {
      names.push_back(port.name);
      shown.push_back(port.name + ": " + manifest::type_text(port));
    }
    for (const manifest::State& state : function_.states) {
      if (state.input.name == name)
        fail("{}{} is state, which the instance keeps\n  {}", quote(name), where, signature());
    }
    fail("{} has no input {}{}{}", quote(function_.name), quote(name), where,
         suggest_and_list(name, names, "inputs", shown));
  }

  void add_file(const std::string& path) {
    const Bytes bytes = map_file(path);
    const std::vector<StoredTensor> tensors = read_tensors(bytes, path);
    const bool is_keyed = looks_like_zip(bytes) && (tensors.size() > 1 || slots_.size() > 1);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const StoredTensor& stored = tensors[i];
      if (const auto index = find(stored.name)) {
        assign(*index, stored);
      } else if (!is_keyed ||
                 stored.name == fmt::format("arr_{}", i)) {  // as numpy.savez keys unnamed arrays
        unnamed_.emplace_back(path, stored);
      } else if (std::ranges::count(function_.outputs, stored.name, &manifest::Port::name) == 0) {
        refuse_name(stored.name, " (from " + path + ")");
      }
    }
  }

  void assign(size_t index, const StoredTensor& stored) {
    const manifest::Port& port = function_.inputs[index];
    if (slots_[index]) fail("the input {} is given twice", quote(port.name));
    slots_[index] = port.quantization && is_float(stored.tensor.dtype()) && fits(stored.tensor, port)
                        ? quantized(stored.tensor, port.dtype, *port.quantization)
                        : with_dtype(stored, port.dtype);
    for (size_t axis = 0; axis < std::min(port.shape.size(), stored.tensor.shape().size()); ++axis) {
      if (const auto* name = std::get_if<std::string>(&port.shape[axis]))
        sizes_[*name] = stored.tensor.shape()[axis];
    }
  }

  // Wide integers are mostly indices and masks, for which 0 and 1 are valid.
  Tensor random_input(size_t index) const {
    const manifest::Port& port = function_.inputs[index];
    manifest::TestInput input{.shape = port.max_shape, .seed = static_cast<int64_t>(index), .high = 1};
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&port.shape[axis]);
      if (name != nullptr && sizes_.contains(*name)) input.shape[axis] = sizes_.at(*name);
    }
    if (is_float(port.dtype)) input.low = -1;
    return seeded_tensor(port.dtype, input);
  }

  const manifest::Function& function_;
  std::vector<std::optional<Tensor>> slots_;
  std::vector<std::pair<std::string, StoredTensor>> unnamed_;  // with their paths
  std::map<std::string, int64_t> sizes_;                       // of free dimensions, as given
};

}  // namespace

std::vector<Tensor> gather_inputs(const manifest::Function& function,
                                  const std::vector<std::string>& arguments, bool make_up) {
  Gatherer gatherer(function);
  for (const std::string& argument : arguments) gatherer.add(argument);
  return gatherer.finish(make_up);
}

}  // namespace mlpk::cli
