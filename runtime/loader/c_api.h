// What the loader's C API shares with the session's, which makes packages for it and reports through it.
#pragma once

#include <memory>
#include <string_view>

#include "mlpk/loader.h"
#include "runtime/loader/failure.h"
#include "runtime/loader/wiring.h"

struct mlpk_package {
  std::shared_ptr<const mlpk::loader::OpenPackage> open;
  std::shared_ptr<const mlpk::loader::Wiring> wiring;  // null unless a session has linked it
};

namespace mlpk::loader {

// Sets what mlpk_last_error gives, and returns the status. The shared loader exports it under a version that
// is private to one release, so that a session's library of another, with other layouts, does not load.
MLPK_API int record_current_exception() noexcept;

template <class Work>
int guarded(const Work& work) noexcept {
  try {
    work();
    return MLPK_OK;
  } catch (const std::exception&) {
    return record_current_exception();
  }
}

template <class T>
T* required(T* pointer, std::string_view parameter) {
  if (pointer == nullptr) refuse(MLPK_ERROR_ARGUMENT, "the argument `{}` is null", parameter);
  return pointer;
}

}  // namespace mlpk::loader
