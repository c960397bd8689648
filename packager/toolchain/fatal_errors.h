// LLVM cannot be unwound through, so its fatal errors end the process, once unfinished outputs are removed.
#pragma once

#include <functional>
#include <string>

namespace mlpk::toolchain {

// From now on they have the status of a bug.
void handle_fatal_errors();

// For some damage LLVM's readers raise a fatal error, and for some they fault. Within `read`, either is a
// refusal of the file `origin`.
void read_untrusted(const std::string& origin, const std::function<void()>& read);

}  // namespace mlpk::toolchain
