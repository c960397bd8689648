// From plans to a program: see program.h.
#pragma once

#include <string>
#include <vector>

#include "packager/lower/kernel_library.h"

namespace mlpk::lower {

// A function at a time, callees before their callers.
class Lowering {
 public:
  // Fills the program, which has its prefix and its target.
  Lowering(Program& program, kernels::Choices choices, const std::vector<std::string>& overrides);

  void define(const ir::FunctionPtr& function, plan::Plan plan);
  int64_t declare(const ir::FunctionPtr& function);  // one that has no body; gives the bytes of its arena

  // Gives the overrides that no call could follow.
  std::vector<std::string> finish();

 private:
  friend class BodyLowering;

  Function& add(const ir::FunctionPtr& function);

  Program& program_;
  std::vector<Override> overrides_;
  KernelLibrary library_;
  ConstantPool pool_;
  int public_count_ = 0;
  int import_count_ = 0;
};

}  // namespace mlpk::lower
