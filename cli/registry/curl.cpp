#include "cli/registry/curl.h"

#include <dlfcn.h>

#include "formats/base/error.h"

namespace mlpk::oci {
namespace {

constexpr const char* kLibrary = "libcurl.so.4";

template <class Function>
void bind(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) fail("{} has no {}\n  install a newer libcurl", kLibrary, name);
}

Curl load() {
  void* library = dlopen(kLibrary, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    fail(
        "registries are reached through libcurl, which cannot be loaded: {}\n  install it; Debian's package "
        "is libcurl4",
        dlerror());  // NOLINT(concurrency-mt-unsafe): it is per thread
  }
  decltype(&curl_global_init) global_init = nullptr;
  bind(library, "curl_global_init", global_init);
  if (global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) fail("libcurl cannot be set up");

  Curl table{};
  bind(library, "curl_easy_cleanup", table.easy_cleanup);
  bind(library, "curl_easy_getinfo", table.easy_getinfo);
  bind(library, "curl_easy_init", table.easy_init);
  bind(library, "curl_easy_perform", table.easy_perform);
  bind(library, "curl_easy_reset", table.easy_reset);
  bind(library, "curl_easy_setopt", table.easy_setopt);
  bind(library, "curl_easy_strerror", table.easy_strerror);
  bind(library, "curl_free", table.free);
  bind(library, "curl_slist_append", table.slist_append);
  bind(library, "curl_slist_free_all", table.slist_free_all);
  bind(library, "curl_url", table.url);
  bind(library, "curl_url_cleanup", table.url_cleanup);
  bind(library, "curl_url_get", table.url_get);
  bind(library, "curl_url_set", table.url_set);
  return table;
}

}  // namespace

const Curl& curl() {
  static const Curl kTable = load();
  return kTable;
}

}  // namespace mlpk::oci
