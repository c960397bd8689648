#include "formats/base/error.h"

namespace mlpk {

void throw_error(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

void throw_internal_error(fmt::string_view format, fmt::format_args arguments) {
  throw InternalError(fmt::vformat(format, arguments));
}

}  // namespace mlpk
