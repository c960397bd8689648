// A hook is a call, from inside compiled code, that shows the compiler a tensor. It works wherever a call
// does: in loops, in the stages of a pipeline, and in a decoder that its task drives.
#pragma once

#include <functional>
#include <span>

#include "packager/compose/c_module.h"
#include "packager/ir/builder.h"

namespace mlpk::calibrate {

struct Hook {
  enum class Kind : uint8_t { Site, Layer, Result, Output };
  Kind kind = Kind::Site;
  size_t index = 0;  // among those of its kind
};

// Gets the tensor's elements. It may change those of an altering hook.
using Listener = std::function<void(Hook hook, std::span<float> x)>;

void watch(ir::Builder& b, Hook hook, ir::Value x);
ir::Value alter(ir::Builder& b, Hook hook, ir::Value x);

// What the hooks call. It is of use only in this process.
compose::CModule hook_module();

// Runs `call` on this thread, with its hooks going to the listener.
void listen(const Listener& listener, const std::function<void()>& call);

ir::Module without_hooks(const ir::Module& module);

}  // namespace mlpk::calibrate
