#include "runtime/loader/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "formats/package/internals.h"
#include "formats/tensor/dlpack.h"
#include "mlpk/registry.h"
#include "runtime/loader/failure.h"

namespace mlpk::loader {
namespace {

std::string dtype_text(mlpk_dtype dtype) {
  if (const std::optional<DType> known = from_dlpack(dtype)) return std::string(name(*known));
  return fmt::format("(type code {}, {} bits, {} lanes)", dtype.code, dtype.bits, dtype.lanes);
}

bool same_ports(std::span<const mlpk_port> a, std::span<const mlpk_port> b) {
  return std::ranges::equal(a, b, [](const mlpk_port& x, const mlpk_port& y) {
    return x.dtype.code == y.dtype.code && x.dtype.bits == y.dtype.bits &&
           std::equal(x.shape, x.shape + x.rank, y.shape, y.shape + y.rank);
  });
}

bool same_ranges(std::span<const mlpk_dimension> a, std::span<const mlpk_dimension> b) {
  return std::ranges::equal(a, b, [](const mlpk_dimension& x, const mlpk_dimension& y) {
    return x.min == y.min && x.max == y.max;
  });
}

}  // namespace

Listing::Listing(std::vector<manifest::Function> functions, std::vector<manifest::Internal> internals,
                 std::string origin)
    : details_(std::move(functions)), internals_(std::move(internals)), origin_(std::move(origin)) {
  for (const manifest::Function& function : details_) add(function);
}

mlpk_port Listing::to_port(const manifest::Function& function, const manifest::Port& port, bool is_input) {
  std::vector<int64_t>& shape = shapes_.emplace_back();
  for (const manifest::Extent& extent : port.shape) {
    if (const auto* fixed = std::get_if<int64_t>(&extent)) {
      shape.push_back(*fixed);
    } else if (!is_input) {
      shape.push_back(-1);
    } else {
      const auto& wanted = std::get<std::string>(extent);
      const auto found = std::ranges::find(function.free_dims, wanted, &manifest::Dimension::name);
      if (found == function.free_dims.end()) {
        fail("{}: the input {} has the extent {}, which is not among the free dimensions", origin_,
             quote(port.name), quote(wanted));
      }
      shape.push_back(-1 - (found - function.free_dims.begin()));
    }
  }
  return {port.name.c_str(), shape.data(), static_cast<int32_t>(shape.size()), to_dlpack(port.dtype)};
}

void Listing::add(const manifest::Function& function) {
  Entry& entry = entries_.emplace_back();
  entry.signature = manifest::signature_text(function);
  for (const manifest::Port& port : function.inputs) entry.inputs.push_back(to_port(function, port, true));
  for (const manifest::Port& port : function.outputs) entry.outputs.push_back(to_port(function, port, false));
  for (const manifest::Dimension& dim : function.free_dims) {
    entry.dimensions.push_back({dim.name.c_str(), dim.min, dim.max});
  }
  entry.function = {.size = sizeof(mlpk_function),
                    .input_count = static_cast<uint32_t>(entry.inputs.size()),
                    .output_count = static_cast<uint32_t>(entry.outputs.size()),
                    .dimension_count = static_cast<uint32_t>(entry.dimensions.size()),
                    .name = function.name.c_str(),
                    .signature = entry.signature.c_str(),
                    .inputs = entry.inputs.data(),
                    .outputs = entry.outputs.data(),
                    .dimensions = entry.dimensions.data()};
}

size_t Listing::find(const char* name) const {
  if (name == nullptr) {
    if (const auto main = manifest::main_function(details_)) return *main;
    refuse(MLPK_ERROR_NAME, "{} has {} functions, so one must be named{}", origin_, size(),
           list_line("functions", mapped<std::string>(entries_, &Entry::signature)));
  }
  // A call may not allocate, as choose_function() does.
  size_t candidates = 0;
  size_t found = 0;
  for (size_t i = 0; i < details_.size(); ++i) {
    const char* candidate = details_[i].name.c_str();
    if (candidate == name || std::strcmp(candidate, name) == 0) return i;
    if (std::strcmp(mlpk_unqualified_name(candidate), name) != 0) continue;
    ++candidates;
    found = i;
  }
  if (candidates == 1) return found;
  try {
    manifest::refuse_internal(details_, internals_, stored_name(name), origin_);
    return manifest::choose_function(details_, stored_name(name), origin_);
  } catch (const Error& error) {
    throw Failure(MLPK_ERROR_NAME, error.what());
  }
}

void Listing::check_against(const mlpk_module& module) const {
  bool same = module.function_count == size();
  for (size_t i = 0; same && i < size(); ++i) {
    const mlpk_function& code = *module.functions[i];
    same = same_ports(entries_[i].inputs, {code.inputs, code.input_count}) &&
           same_ports(entries_[i].outputs, {code.outputs, code.output_count}) &&
           same_ranges(entries_[i].dimensions, {code.dimensions, code.dimension_count});
  }
  if (!same)
    fail("{}: the code's functions are not the ones that the manifest lists\n  build it again", origin_);
}

size_t find_port(const mlpk_function& function, const char* name, bool is_input) {
  const mlpk_port* ports = is_input ? function.inputs : function.outputs;
  const uint32_t count = is_input ? function.input_count : function.output_count;
  if (const int found = mlpk_find_port(ports, count, name); found >= 0) return found;
  if (const int found = mlpk_find_port(ports, count, stored_name(name).c_str()); found >= 0) return found;

  std::vector<std::string> names;
  std::vector<std::string> shown;
  for (const mlpk_port& port : std::span(ports, count)) {
    names.emplace_back(port.name);
    shown.push_back(fmt::format("{}: {}", port.name, type_text(function, port, is_input)));
  }
  const std::string kind = is_input ? "input" : "output";
  refuse(MLPK_ERROR_NAME, "{} has no {} {}{}", printable(function.name), kind, quote(name),
         suggest_and_list(name, names, kind + "s", shown));
}

std::string type_text(const mlpk_function& function, const mlpk_port& port, bool is_input) {
  const std::string extents = joined(std::span(port.shape, port.rank), ",", [&](int64_t extent) {
    if (extent >= 0) return std::to_string(extent);
    return is_input ? printable(function.dimensions[-1 - extent].name) : "?";
  });
  return fmt::format("{}[{}]", dtype_text(port.dtype), extents);
}

std::string type_text(const mlpk_tensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    return fmt::format("{} of rank {} with no shape", dtype_text(tensor.dtype), tensor.ndim);
  }
  return fmt::format("{}[{}]", dtype_text(tensor.dtype),
                     fmt::join(std::span(tensor.shape, tensor.ndim), ","));
}

}  // namespace mlpk::loader
