// An Error that says that something is not supported, where others may only say that shapes do not fit.
// A branch with such a node stops the build, and one whose shapes do not fit only fails when it is taken.
#pragma once

#include "formats/base/error.h"

namespace mlpk {

class Unsupported : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void fail_unsupported(fmt::format_string<Args...> format, Args&&... arguments) {
  throw Unsupported(fmt::format(format, std::forward<Args>(arguments)...));
}

}  // namespace mlpk
