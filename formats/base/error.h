// The ways in which anything here fails. Library code throws; only the command and the loader's
// C API turn an exception into an exit status or a code.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace mlpk {

// The user's to fix (exit 1). The first line names the thing, what was expected and what was found.
// Further lines, indented by two spaces, give the way out.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The request is wrong whatever the files hold (exit 2).
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Our own bug (exit 70).
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void throw_internal_error(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(format, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... arguments) {
  throw UsageError(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

template <class... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_internal_error(format, fmt::make_format_args(arguments...));
}

}  // namespace mlpk

// An invariant, checked in every build.
#define MLPK_ASSERT(condition) \
  ((condition) ? void() : ::mlpk::bug("{}:{}: expected {}", __FILE_NAME__, __LINE__, #condition))
