// A plan as the C function that calls its kernels. code.h describes what the entry points expect of it.
#pragma once

#include <string>

#include "packager/emit/code.h"
#include "packager/emit/kernel_library.h"
#include "packager/plan/constant_pool.h"

namespace mlpk::emit {

// Fills in the function's sizes and steps, adds to the library and the pool, and returns the definition.
std::string write_body(const plan::Plan& plan, FunctionCode& function, KernelLibrary& library,
                       plan::ConstantPool& pool);

// The file that holds those definitions.
SourceFile bodies_file(const std::string& prefix, const KernelLibrary& library,
                       const std::string& definitions);

}  // namespace mlpk::emit
