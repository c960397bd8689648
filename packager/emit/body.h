// Plans as the C functions that call their kernels and one another. code.h describes what the entry points
// expect of them.
#pragma once

#include <map>
#include <string>

#include "packager/emit/code.h"
#include "packager/emit/kernel_library.h"
#include "packager/emit/part_files.h"
#include "packager/ir/function.h"
#include "packager/plan/constant_pool.h"

namespace mlpk::emit {

// The code of a module for one target, a function at a time. Callees are added before their callers.
class Bodies {
 public:
  Bodies(std::string prefix, const target::Target& target, kernels::Choices choices);

  void define(const ir::Function& function, const plan::Plan& plan);
  void declare(const ir::Function& function);  // one that has no body

  TargetCode finish() &&;

 private:
  friend class BodyWriter;

  std::string prefix_;
  KernelLibrary library_;
  PartFiles part_files_;
  plan::ConstantPool pool_;
  TargetCode code_;
  std::map<const ir::Function*, FunctionCode> callees_;
  std::string definitions_;
};

}  // namespace mlpk::emit
