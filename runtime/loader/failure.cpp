#include "runtime/loader/failure.h"

#include <new>

#include "mlpk/registry.h"

namespace mlpk::loader {

Failure current_failure() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const Error& error) {
    return {MLPK_ERROR_PACKAGE, error.what()};
  } catch (const std::bad_alloc&) {
    return {MLPK_ERROR_MEMORY, mlpk_status_text(MLPK_ERROR_MEMORY)};
  } catch (const std::exception& error) {
    return {MLPK_ERROR_INTERNAL, error.what()};
  }
}

}  // namespace mlpk::loader
