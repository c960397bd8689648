// A program's kernels as C.
#pragma once

#include <string>
#include <vector>

#include "packager/ctext/source_file.h"
#include "packager/lower/program.h"

namespace mlpk::emit {

// Declares the kernels and defines `kernel_table[variant][name]`, with each kernel's name as its number.
std::string kernel_table(const lower::Program& program);

// The kernels' files, and the prelude's headers that they need.
std::vector<SourceFile> kernel_files(const lower::Program& program);

}  // namespace mlpk::emit
