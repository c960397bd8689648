#include "packager/toolchain/fatal_errors.h"

#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/ErrorHandling.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/suggest.h"

namespace mlpk::toolchain {
namespace {

thread_local const std::string* file_being_read = nullptr;

void on_fatal_error(void* /*context*/, const char* reason, bool /*crash_report*/) {
  abandon_outputs();
  if (file_being_read != nullptr) {
    std::fprintf(stderr, "error: %s\n", printable(*file_being_read + " is damaged: " + reason).c_str());
    std::_Exit(1);
  }
  std::fprintf(stderr, "internal error: LLVM: %s\n", reason);
  std::_Exit(70);
}

}  // namespace

void handle_fatal_errors() {
  static std::once_flag once;
  std::call_once(once, [] { llvm::install_fatal_error_handler(on_fatal_error); });
}

void read_untrusted(const std::string& origin, const std::function<void()>& read) {
  handle_fatal_errors();
  std::exception_ptr failure;
  file_being_read = &origin;
  llvm::CrashRecoveryContext::Enable();
  const bool has_returned = llvm::CrashRecoveryContext().RunSafely([&] {
    try {
      read();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  llvm::CrashRecoveryContext::Disable();
  file_being_read = nullptr;
  if (failure) std::rethrow_exception(failure);
  if (!has_returned) fail("{} is damaged: LLVM faults on reading it", origin);
}

}  // namespace mlpk::toolchain
