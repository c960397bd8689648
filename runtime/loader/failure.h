// An Error that knows which status the C API returns for it. A plain Error is MLPK_ERROR_PACKAGE.
#pragma once

#include <string>

#include "formats/base/error.h"
#include "mlpk/abi.h"

namespace mlpk::loader {

class Failure : public Error {
 public:
  Failure(int status, const std::string& message) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The exception that is being handled, with its status.
Failure current_failure();

template <class... Args>
[[noreturn]] void refuse(int status, fmt::format_string<Args...> format, Args&&... arguments) {
  throw Failure(status, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

}  // namespace mlpk::loader
