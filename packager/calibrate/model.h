// What calibration knows of a module before it has seen any data.
#pragma once

#include <map>

#include "packager/calibrate/layer.h"
#include "packager/passes/rewrite.h"

namespace mlpk::calibrate {

// See sites.h.
struct Site {
  ir::Value value;
  std::vector<size_t> readers;  // layers
  bool has_other_readers = false;
  bool is_port = false;     // under --integer-io: a public input or output, or a view of one
  bool is_uniform = false;  // all its channels must have one step
  bool may_shift = false;   // its zero need not be exact, since nothing pads it
  bool is_picture = false;  // an input of few channels, which is padded before it is stored if it is shifted
  bool keeps_floats = false;  // for the readers that are no layers

  float ceiling = HUGE_VALF;  // that no value passes, as after a ReLU6 or a softmax

  // Whether more than layers read its bytes, so that its rounding has a second way to the outputs.
  bool feeds_others() const { return has_other_readers && !keeps_floats && !is_port; }
  int64_t channels() const { return is_uniform ? 1 : value.dim(-1).upper(); }
};

struct Recipe {
  bool quantizes = false;     // activations too
  DType weights = DType::I8;  // the narrowest
  bool is_small = false;      // a target is: see target::is_small()
  bool has_integer_ports = false;
};

struct Model {
  ir::Module module;
  Recipe recipe;
  std::vector<Layer> layers;
  std::vector<Site> sites;

  ir::Users users;
  std::map<const ir::Node*, size_t> layer_at;
  std::map<ir::Value, size_t> site_at;
  std::map<ir::Value, size_t> layer_ending_at;

  bool has_one_user(ir::Value value) const { return users.of(value).size() == 1; }
};

std::vector<ir::FunctionPtr> public_functions(const ir::Module& module,
                                              const std::vector<std::string>& names);

// Each function that has float layers, with its constants folded and its channels last.
ir::Module prepared(const ir::Module& module, int64_t model_bytes);

// The nodes of a graph that are layers.
std::vector<Layer> layers_of(const ir::Function& function);

// Of the prepared functions that `roots` reach.
Model analyse(const ir::Module& module, const std::vector<std::string>& roots, const Recipe& recipe);

// The module, with this edit made to each function that has layers or sites.
ir::Module edited(const Model& model, const passes::Edit& edit);

// Whether the value only picks or repeats positions of its first operand, or adds zeros to them.
bool keeps_channels(ir::Value value);

// The value under any constant bounds that nothing else reads from, as in a ReLU.
struct Bounded {
  ir::Value value;
  float low = -HUGE_VALF;
  float high = HUGE_VALF;
};
Bounded unbounded(const Model& model, ir::Value value);

}  // namespace mlpk::calibrate
