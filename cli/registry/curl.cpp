#include "cli/registry/curl.h"

#include <dlfcn.h>

#include "formats/base/error.h"

namespace mlpk::oci {

void* curl_symbol(const char* name) {
  constexpr const char* kLibrary = "libcurl.so.4";
  static void* const library = dlopen(kLibrary, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    fail(
        "registries are reached through libcurl, which cannot be loaded: {}\n  install it; Debian's package "
        "is libcurl4",
        dlerror());  // NOLINT(concurrency-mt-unsafe): it is per thread
  }
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) fail("{} has no {}\n  install a newer libcurl", kLibrary, name);
  return symbol;
}

const Curl& curl() {
  static const Curl kTable;
  static const CURLcode kSetUp = kTable.global_init(CURL_GLOBAL_DEFAULT);
  if (kSetUp != CURLE_OK) fail("libcurl cannot be set up");
  return kTable;
}

}  // namespace mlpk::oci
