#include "packager/kernels/arguments.h"

#include "formats/base/model_limits.h"

namespace mlpk::kernels {

Allowance weights_allowance(int64_t model_bytes) {
  return {model_limits::kPackedBytes, model_bytes, "packing its weights"};
}

Tensor derived_data(const Argument& argument) {
  return argument.derive(argument.source ? argument.source.as<ir::Constant>()->value : Tensor());
}

int Arguments::add(const plan::View& view, DType dtype) {
  const plan::View start{view.buffer, view.offset, {}};
  for (int i = 0; i < std::ssize(all_); ++i) {
    if (all_[i].name.empty() && all_[i].view == start) return i;
  }
  all_.push_back({dtype, start});
  return static_cast<int>(all_.size()) - 1;
}

int Arguments::add(const std::string& name, const std::function<Tensor()>& make) {
  for (int i = 0; i < std::ssize(all_); ++i) {
    if (all_[i].name == name) return i;
  }
  const Tensor data = make();
  all_.push_back({data.dtype(), {}, name, data});
  return static_cast<int>(all_.size()) - 1;
}

int Arguments::add(const std::string& name, ir::Value source, const Derive& derive) {
  const int position = add(name, [&] { return derived_data({.derive = derive, .source = source}); });
  all_[position].derive = derive;
  all_[position].source = source;
  return position;
}

}  // namespace mlpk::kernels
